mod keys;
mod samples;
mod validation;
