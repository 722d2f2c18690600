//! Names the folder of each row, and reads values and periods back from folder names.
//!
//! Whatever a row holds, its folder lies below the table's, is visible to Hive, and fits the limits of
//! file systems and of the metastore. Folder names are stored in users' warehouses, so they never change.

mod level;
mod name;
mod period;

use jiff::civil::DateTime;

use self::level::Level;
pub use self::name::DEFAULT_PARTITION;
pub use self::period::finest_unit;
use crate::row::{FieldId, Row, Schema};
use crate::template::{Part, Template};

#[derive(Clone, Debug, Default)]
pub struct Partitioning {
    levels: Vec<Level>,
    keys: Vec<String>,
    /// One watches the event time and one the fields, so that a changed field formats no time.
    triggers: Vec<Template>,
    folder: String,
    is_rendered: bool,
}

impl Partitioning {
    /// With no template, every row goes to the table's own folder, `""`.
    pub fn compile(template: Option<&str>, schema: &Schema) -> Result<Self, String> {
        let Some(source) = template.filter(|source| !source.is_empty()) else { return Ok(Self::default()) };
        if source.starts_with('/') {
            return Err(format!(
                "{source:?} names folders below the warehouse's URL, so it cannot begin with `/`"
            ));
        }
        let template = Template::parse(source.strip_suffix('/').unwrap_or(source), schema)?;
        let levels = Level::split(template.parts(), schema)?;
        let keys: Vec<String> = levels.iter().filter_map(|level| level.key.clone()).collect();
        if let Some((_, key)) = keys.iter().enumerate().find(|(index, key)| keys[..*index].contains(key)) {
            return Err(format!(
                "two folders have the key `{key}`; name one otherwise, as in `other_{key}=...`"
            ));
        }
        Ok(Self { levels, keys, triggers: triggers(template.parts()), ..Self::default() })
    }

    /// In the order of the folders, in lower case. A constant folder with no `=` has none.
    pub fn keys(&self) -> &[String] {
        &self.keys
    }

    pub fn needs_time(&self) -> bool {
        self.triggers.iter().any(Template::needs_time)
    }

    pub fn uses(&self, field: FieldId) -> bool {
        self.triggers.iter().any(|trigger| trigger.uses(field))
    }

    /// Makes [`Self::folder`] that of `row`. Returns false only if it is the last row's.
    #[inline]
    pub fn update(&mut self, row: &Row) -> bool {
        let mut changed = !self.is_rendered;
        for trigger in &mut self.triggers {
            changed |= trigger.update(row);
        }
        if changed {
            self.render(row);
        }
        changed
    }

    /// Relative to the table's folder, with no `/` at either end.
    pub fn folder(&self) -> &str {
        &self.folder
    }

    /// The values to register for `folder`, one for each key; [`DEFAULT_PARTITION`] stands for an empty
    /// one. `None` if the template cannot give this folder.
    pub fn values(&self, folder: &str) -> Option<Vec<String>> {
        let values = self.read(folder)?.into_iter().filter(|(level, _)| level.key.is_some());
        Some(values.map(|(_, value)| value).collect())
    }

    /// The fields whose whole value is a folder's.
    pub fn named_fields(&self) -> Vec<FieldId> {
        self.levels.iter().filter_map(Level::field).collect()
    }

    /// The value of each of [`Self::named_fields`] in `folder`. `None` if the template cannot give it.
    pub fn field_values(&self, folder: &str) -> Option<Vec<(FieldId, String)>> {
        Some(
            self.read(folder)?
                .into_iter()
                .filter_map(|(level, value)| Some((level.field()?, value)))
                .collect(),
        )
    }

    /// The span of local time, end excluded, that holds the event time of every row in `folder`.
    /// `None` if the folder does not fix a year at least.
    pub fn period(&self, folder: &str) -> Option<(DateTime, DateTime)> {
        self.period_under(folder).filter(|_| folder.split_terminator('/').count() == self.depth())
    }

    /// As [`Self::period`], for all the folders in or under `folder`.
    pub fn period_under(&self, folder: &str) -> Option<(DateTime, DateTime)> {
        let names = self.levels.iter().zip(folder.split_terminator('/'));
        let values: Vec<_> =
            names.map(|(level, name)| Some((level, level.value_of(name)?))).collect::<Option<_>>()?;
        period::fixed_by(values.iter().flat_map(|(level, value)| level.time_readings(value)))
    }

    /// How many folders deep the partitions lie.
    pub fn depth(&self) -> usize {
        self.levels.len()
    }

    /// The shortest unit of event time that the folders tell apart, as [`finest_unit`] names it.
    pub fn finest_unit(&self) -> &'static str {
        let format = self.triggers.iter().flat_map(Template::parts).find_map(|part| match part {
            Part::Time { field: None, format } => Some(format.as_str()),
            _ => None,
        });
        finest_unit(format.unwrap_or_default())
    }

    fn read(&self, folder: &str) -> Option<Vec<(&Level, String)>> {
        let mut names = folder.split_terminator('/');
        let values = self.levels.iter().map(|level| Some((level, level.value_of(names.next()?)?)));
        values.collect::<Option<_>>().filter(|_| names.next().is_none())
    }

    #[inline(never)]
    fn render(&mut self, row: &Row) {
        self.is_rendered = true;
        self.folder.clear();
        for level in &mut self.levels {
            if !self.folder.is_empty() {
                self.folder.push('/');
            }
            self.folder.push_str(level.name_for(row));
        }
    }
}

fn triggers(parts: &[Part]) -> Vec<Template> {
    let mut time_formats = String::new();
    let mut fields = Vec::new();
    for part in parts {
        match part {
            Part::Literal(_) => {}
            Part::Time { field: None, format } => time_formats.push_str(format),
            Part::Field(_) | Part::Time { .. } => fields.push(part.clone()),
        }
    }
    let time = (!time_formats.is_empty()).then(|| vec![Part::Time { field: None, format: time_formats }]);
    time.into_iter().chain((!fields.is_empty()).then_some(fields)).map(Template::from_parts).collect()
}
