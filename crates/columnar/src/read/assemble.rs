//! Puts a row together from its columns' levels and values.
//!
//! Invariant: a row's entries are all consumed even if it cannot become a document, so the next row is unharmed.

use skink_value::{ArrayWriter, DocBuf, DocWriter, Error, MAX_DOCUMENT_SIZE, Result, Value, error};

use super::column::Column;
use super::scalar::Converter;
use super::shape::{Body, Shape};

/// Where a value goes.
enum Target<'a, 'w> {
    Field(&'a mut DocWriter<'w>, &'a str),
    Element(&'a mut ArrayWriter<'w>),
    /// The row has already failed.
    Nowhere,
}

pub struct Assembler<'a> {
    columns: &'a mut [Column],
    converter: Converter,
    /// No more than the document's size so far. A few bytes of a file can stand for any number of values.
    size: usize,
    problem: Option<Error>,
}

impl<'a> Assembler<'a> {
    pub fn row(root: &Shape, columns: &'a mut [Column], has_cut_times: &mut bool) -> Result<Result<DocBuf>> {
        let mut assembler = Self { columns, converter: Converter::default(), size: 0, problem: None };
        let mut document = DocBuf::new();
        if let Body::Object(fields) = &root.body {
            assembler.fields(fields, Some(document.writer()))?;
        }
        *has_cut_times |= assembler.converter.has_cut_times;
        assembler.size = assembler.size.max(document.size());
        assembler.grow(0);
        Ok(assembler.problem.map_or(Ok(document), Err))
    }

    fn fields(&mut self, fields: &[(String, Shape)], mut object: Option<DocWriter<'_>>) -> Result<()> {
        for (name, shape) in fields {
            if !self.passes_null(shape)? {
                let writer = object.as_mut().filter(|_| self.grow(name.len()));
                self.value(shape, &mut writer.map_or(Target::Nowhere, |writer| Target::Field(writer, name)))?;
            }
        }
        Ok(())
    }

    /// If what comes next is null, consumes it.
    #[inline]
    fn passes_null(&mut self, shape: &Shape) -> Result<bool> {
        let is_null = self.columns[shape.columns.start].definition()? < shape.defined;
        if is_null {
            self.skip(shape)?;
        }
        Ok(is_null)
    }

    #[inline]
    fn skip(&mut self, shape: &Shape) -> Result<()> {
        self.columns[shape.columns.clone()].iter_mut().try_for_each(Column::skip)
    }

    fn value(&mut self, shape: &Shape, target: &mut Target<'_, '_>) -> Result<()> {
        match &shape.body {
            Body::Scalar(scalar, path) => {
                let cell = self.columns[shape.columns.start].take()?;
                match self.converter.value(*scalar, cell) {
                    Some(value) => self.size += target.push(value),
                    None => {
                        _ = self
                            .problem
                            .get_or_insert_with(|| error!(BadValue, "'{path}' is not {}", scalar.expectation()))
                    }
                }
            }
            Body::Object(fields) => self.fields(fields, target.object())?,
            Body::Array { repetition, element } => self.elements(shape, *repetition, element, target.array())?,
            Body::Mixed(choices, path) => {
                let mut count = 0;
                for choice in choices {
                    if !self.passes_null(choice)? {
                        self.value(choice, target)?;
                        count += 1;
                    }
                }
                match count {
                    0 => self.size += target.push(Value::Null),
                    1 => {}
                    _ => {
                        _ = self
                            .problem
                            .get_or_insert_with(|| error!(BadValue, "'{path}' has values of several types at once"))
                    }
                }
            }
        }
        Ok(())
    }

    fn elements(
        &mut self,
        list: &Shape,
        repetition: i16,
        element: &Shape,
        mut array: Option<ArrayWriter<'_>>,
    ) -> Result<()> {
        if self.columns[list.columns.start].definition()? == list.defined {
            return self.skip(list);
        }
        loop {
            let mut target = array.as_mut().filter(|_| self.grow(1)).map_or(Target::Nowhere, Target::Element);
            match self.passes_null(element)? {
                true => self.size += target.push(Value::Null),
                false => self.value(element, &mut target)?,
            }
            if self.columns[list.columns.start].repetition() < repetition {
                return Ok(());
            }
        }
    }

    /// Counts a field, and says whether the row is still worth writing.
    fn grow(&mut self, name_size: usize) -> bool {
        self.size += name_size;
        if self.size > MAX_DOCUMENT_SIZE {
            self.problem.get_or_insert_with(|| error!(BSONObjectTooLarge, "the document is over 16 MiB"));
        }
        self.problem.is_none()
    }
}

impl Target<'_, '_> {
    /// Returns the bytes that it took, less those that were counted for its name.
    fn push(&mut self, value: Value<'_>) -> usize {
        match self {
            Self::Field(object, name) => {
                let before = object.size() + name.len();
                object.push(name, value).size() - before
            }
            Self::Element(array) => {
                let before = array.size() + 1;
                array.push(value).size() - before
            }
            Self::Nowhere => 0,
        }
    }

    fn object(&mut self) -> Option<DocWriter<'_>> {
        match self {
            Self::Field(object, name) => Some(object.document(name)),
            Self::Element(array) => Some(array.document()),
            Self::Nowhere => None,
        }
    }

    fn array(&mut self) -> Option<ArrayWriter<'_>> {
        match self {
            Self::Field(object, name) => Some(object.array(name)),
            Self::Element(array) => Some(array.array()),
            Self::Nowhere => None,
        }
    }
}
