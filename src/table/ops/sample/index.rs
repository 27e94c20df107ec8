//! Reads the coordinates of all datasets that have a variable.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray};
use arrow::datatypes::{DataType, Field};
use futures::future::try_join_all;
use futures::{TryStreamExt, try_join};
use serde::{Deserialize, Serialize};

use super::coordinate::{Coordinate, Labels, Scale};
use crate::nd::broadcast::Shapes;
use crate::nd::convert::{COORDINATES, words};
use crate::nd::geography::Angle;
use crate::nd::nearest::{Axis, Nearest};
use crate::nd::{VALUES, item_range};
use crate::table::handle::Table;
use crate::table::reader::{BATCH_BYTES, BATCH_ROWS, Coding};
use crate::table::scan::{Chunk, ChunkSize, READ_AHEAD, RowRange, ScanCounters, Selection, Stored};
use crate::table::schema::Leaves;
use crate::{Error, Result};

/// What is sampled, and by which coordinates.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Sampling {
    pub variable: String,
    pub coordinates: Vec<Coordinate>,
}

/// A dataset that has cells of the variable.
#[derive(Clone, Copy)]
pub(super) struct Tile {
    pub fragment: usize,
    pub row: u64,
    pub cells: usize,
}

/// Knows where each cell of a variable lies.
pub(crate) struct Sampler {
    pub(super) table: Arc<Table>,
    pub(super) counters: ScanCounters,
    pub(super) variable: Field,
    /// In table order.
    pub(super) tiles: Vec<Tile>,
    pub(super) nearest: Nearest,
    /// One for each axis.
    pub(super) coordinates: Vec<Used>,
}

/// A coordinate that counts.
pub(super) struct Used {
    /// Among those of the [`Sampling`].
    pub position: usize,
    pub name: String,
    pub labels: Labels,
}

/// The shapes of the variable in some datasets, and its coordinates there.
struct Piece {
    chunk: Chunk,
    shapes: Shapes,
    listed: Option<ArrayRef>,
    coordinates: Vec<Along>,
}

struct Along {
    shapes: Shapes,
    values: ListArray,
    units: Option<ArrayRef>,
    standard_names: Option<ArrayRef>,
}

/// An axis, while datasets are added.
#[derive(Default)]
struct Draft {
    axis: Axis,
    labels: Labels,
    is_listed: bool,
    /// The first tile in which it is no coordinate of the variable.
    lacking: Option<usize>,
}

impl Sampler {
    pub(crate) async fn new(table: Arc<Table>, sampling: &Sampling) -> Result<Self> {
        let field = |name: &String| {
            let missing = || format!("'{name}' is no variable of {}", table.location());
            (table.elements_field(name)).ok_or_else(|| Error::InvalidArgument(missing()))
        };
        let fields = sampling.coordinates.iter().map(|it| field(&it.name));
        let fields: Arc<[Field]> = fields.collect::<Result<_>>()?;
        let mut sampler = Self {
            variable: field(&sampling.variable)?,
            table,
            counters: ScanCounters::default(),
            tiles: Vec::new(),
            nearest: Nearest::new(Vec::new()),
            coordinates: Vec::new(),
        };
        let mut drafts: Vec<Draft> = fields.iter().map(|_| Draft::default()).collect();
        let mut pieces = std::pin::pin!(sampler.pieces(&fields));
        while let Some(piece) = pieces.try_next().await? {
            sampler.add(&piece, &fields, &mut drafts).await?;
        }

        let mut axes = Vec::new();
        let coordinates = sampling.coordinates.iter().zip(drafts).enumerate();
        for (position, (coordinate, mut draft)) in coordinates {
            let name = coordinate.name.clone();
            if coordinate.is_doubtful && !draft.is_listed {
                continue;
            } else if let Some(tile) = draft.lacking {
                let fault = format!("'{name}' is no one-dimensional coordinate of it");
                return Err(sampler.refusal(tile, fault).await);
            }
            let (matching, stored) = (&mut draft.axis.matching, fields[position].data_type());
            matching.tolerance = match Scale::of(stored) {
                Some(Scale::Text) => Some(0.0),
                _ => coordinate.tolerance,
            };
            matching.is_narrow = *stored == DataType::Float32;
            matching.is_time = Scale::of(stored) == Some(Scale::Time);
            axes.push(draft.axis);
            sampler.coordinates.push(Used {
                position,
                name,
                labels: draft.labels,
            });
        }
        if axes.is_empty() && !sampler.tiles.is_empty() {
            let fault = "no column of the query is a coordinate of it".into();
            return Err(sampler.refusal(0, fault).await);
        }
        sampler.nearest = Nearest::new(axes);
        Ok(sampler)
    }

    fn pieces(&self, fields: &Arc<[Field]>) -> impl futures::Stream<Item = Result<Piece>> + use<> {
        let (table, variable) = (&self.table, self.variable.name());
        let fragments = table.fragments().iter().enumerate();
        let fragments = fragments.filter(|(fragment, _)| table.fragment_has(*fragment, variable));
        let ranges = fragments.map(|(fragment, info)| RowRange {
            fragment,
            rows: 0..info.rows,
        });
        let mut leaves = Leaves::default();
        fields
            .iter()
            .for_each(|it| leaves.add(&[it.name(), VALUES]));
        let size = ChunkSize {
            rows: BATCH_ROWS,
            bytes: BATCH_BYTES,
        };
        let (all, leaves) = (
            Arc::new(Selection::default()),
            leaves.schema(&table.schema()),
        );
        let chunks = all.candidates(table, ranges.collect(), leaves, size, None, &self.counters);
        let shared = (
            table.clone(),
            self.counters.clone(),
            variable.clone(),
            fields.clone(),
        );
        let reads = chunks.map_ok(move |chunk| {
            let (table, counters, variable, fields) = shared.clone();
            table.runtime().run(async move {
                let stored = Stored {
                    table: &table,
                    chunk: &chunk,
                    counters: &counters,
                };
                let coordinates: Vec<_> = fields.iter().map(|it| Along::read(stored, it)).collect();
                let (shapes, listed, coordinates) = try_join!(
                    stored.shapes(&variable, &None),
                    stored.text_attribute(&variable, COORDINATES),
                    try_join_all(coordinates)
                )?;
                Ok(Piece {
                    chunk,
                    shapes,
                    listed,
                    coordinates,
                })
            })
        });
        reads.try_buffered(table.fragments_at_once(READ_AHEAD))
    }

    async fn add(&mut self, piece: &Piece, fields: &[Field], drafts: &mut [Draft]) -> Result<()> {
        let mut floats = Vec::new();
        for (along, draft) in piece.coordinates.iter().zip(&mut *drafts) {
            draft.labels.learn(along.values.values())?;
            floats.push(draft.labels.floats(along.values.values())?);
        }
        let shapes = &piece.shapes;
        for (row, number) in piece.chunk.rows().enumerate() {
            if !shapes.is_present(row) || shapes.elements(row) == 0 {
                continue;
            }
            let tile = self.tiles.len();
            self.tiles.push(Tile {
                fragment: piece.chunk.fragment,
                row: number,
                cells: shapes.elements(row),
            });
            let sizes = shapes.sizes(row);
            let mut is_open: Vec<_> = sizes.iter().map(|size| *size > 1).collect();
            for (at, (along, draft)) in piece.coordinates.iter().zip(&mut *drafts).enumerate() {
                let (name, values) = (
                    fields[at].name(),
                    &floats[at][item_range(&along.values, row)],
                );
                let axis = along
                    .axis(row, shapes)
                    .filter(|it| sizes[*it] as usize == values.len());
                let stride = match axis {
                    Some(axis) if std::mem::take(&mut is_open[axis]) => {
                        sizes[axis + 1..].iter().map(|it| *it as usize).product()
                    }
                    _ if along.shapes.is_present(row) && values.len() == 1 => 0,
                    _ => {
                        draft.lacking.get_or_insert(tile);
                        0
                    }
                };
                draft.axis.push(values, stride);
                draft.is_listed |= words(text(&piece.listed, row)).any(|it| it == name);
                let (units, standard) = (text(&along.units, row), text(&along.standard_names, row));
                draft.axis.matching.wraps |= Angle::Longitude.is(name, units, standard);
                draft.axis.matching.ends_at_poles |= Angle::Latitude.is(name, units, standard);
            }
            if let Some(axis) = is_open.iter().position(|it| *it) {
                let fault = format!(
                    "it has the dimensions {}, and no column of the query is named after a \
                     one-dimensional coordinate along '{}'",
                    shapes.describe(row),
                    shapes.name(row, axis)
                );
                return Err(self.refusal(tile, fault).await);
            }
        }
        Ok(())
    }

    pub(super) fn stored<'a>(&'a self, chunk: &'a Chunk) -> Stored<'a> {
        Stored {
            table: &self.table,
            chunk,
            counters: &self.counters,
        }
    }

    pub(super) async fn describe(&self, tile: usize) -> Result<String> {
        let Tile { fragment, row, .. } = self.tiles[tile];
        let chunk = Chunk::new(fragment, std::iter::once(row..row + 1).collect());
        self.stored(&chunk).describe(0).await
    }

    pub(super) async fn refusal(&self, tile: usize, fault: String) -> Error {
        let variable = self.variable.name();
        let refuse = |it| Error::Query(format!("cannot sample '{variable}' in {it}: {fault}"));
        self.describe(tile).await.map_or_else(|error| error, refuse)
    }
}

impl Along {
    async fn read(stored: Stored<'_>, field: &Field) -> Result<Self> {
        let (shapes, values, units, standard_names) = try_join!(
            stored.shapes(field.name(), &None),
            stored.values(field, Coding::TextOnly),
            stored.text_attribute(field.name(), "units"),
            stored.text_attribute(field.name(), "standard_name")
        )?;
        Ok(Self {
            shapes,
            values,
            units,
            standard_names,
        })
    }

    /// The axis of the variable, whose shapes are `of`, along which it lies in `row`.
    fn axis(&self, row: usize, of: &Shapes) -> Option<usize> {
        let is_flat = self.shapes.is_present(row) && self.shapes.sizes(row).len() == 1;
        let own = is_flat.then(|| self.shapes.name(row, 0))?;
        of.names(row).position(|dim| dim == own)
    }
}

/// Empty for an attribute that is not there.
fn text(attribute: &Option<ArrayRef>, row: usize) -> &str {
    let texts = attribute.as_ref().filter(|it| it.is_valid(row));
    texts.map_or("", |it| it.as_string::<i32>().value(row))
}
