use arrow::array::{Array, AsArray, Float32Array, Int32Array, ListArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{Float32Type, Int32Type, UInt32Type};

use super::*;

type Dims<'a> = &'a [(&'a str, u32)];

const ANCHOR: Dims = &[("t", 2), ("y", 2), ("x", 3)];

fn shapes(dims: Dims) -> Shapes {
    let sizes = dims.iter().map(|dim| Some(dim.1));
    let sizes = ListArray::from_iter_primitive::<UInt32Type, _, _>([Some(sizes)]);
    let names = dims.iter().map(|dim| dim.0.to_string()).collect();
    Shapes::new(sizes, DimNames::Fixed(names)).unwrap()
}

/// The cell map of a variable in one dataset, and its values 0, 1, 2, ...
fn place(grid: &Grid, dims: Dims) -> Option<(CellMap, Int32Array)> {
    let count = dims.iter().map(|dim| dim.1 as i32).product();
    let mut fits = true;
    let cell_map = CellMap::of_variable(
        grid,
        &[0],
        &shapes(dims),
        |_| 0..count as usize,
        |_, _| Lead::Nowhere,
        |_| fits = false,
    );
    fits.then(|| (cell_map.unwrap(), Int32Array::from_iter_values(0..count)))
}

#[test]
fn variables_broadcast_by_name_in_slabs_of_any_size() {
    let cases: [(Dims, [i32; 12]); 7] = [
        (&[], [0; 12]),
        (&[("t", 2)], [0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1]),
        (
            &[("y", 2), ("other", 1)],
            [0, 0, 0, 1, 1, 1, 0, 0, 0, 1, 1, 1],
        ),
        (&[("y", 1), ("x", 3)], [0, 1, 2, 0, 1, 2, 0, 1, 2, 0, 1, 2]),
        (&[("x", 3), ("y", 2)], [0, 2, 4, 1, 3, 5, 0, 2, 4, 1, 3, 5]),
        (
            &[("y", 2), ("t", 2), ("x", 3)],
            [0, 1, 2, 6, 7, 8, 3, 4, 5, 9, 10, 11],
        ),
        (ANCHOR, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]),
    ];
    let grid = Grid::new(shapes(ANCHOR)).unwrap();
    for (dims, expected) in cases {
        let (cell_map, values) = place(&grid, dims).unwrap();
        for max_cells in [1, 5, 12] {
            let (mut slabs, mut found) = (Slabs::new(grid.runs(&[0])), Vec::<i32>::new());
            while let Some(runs) = slabs.next(&grid, &[], max_cells) {
                assert!(cell_count(&runs) <= max_cells);
                let column = gather(&values, &cell_map.segments(&grid, &runs)).unwrap();
                found.extend(column.as_primitive::<Int32Type>().values().iter());
            }
            assert_eq!(found, expected, "{dims:?}");
        }
    }
}

#[test]
fn another_dimension_or_size_is_a_misfit() {
    let grid = Grid::new(shapes(ANCHOR)).unwrap();
    for dims in [&[("other", 2)], &[("other", 0)], &[("x", 2)]] {
        assert!(place(&grid, dims).is_none(), "{dims:?}");
    }
}

#[test]
fn a_mask_on_a_coordinate_selects_cells() {
    let grid = Grid::new(shapes(ANCHOR)).unwrap();
    let (cell_map, _) = place(&grid, &[("y", 2)]).unwrap();
    let mask = ElementMask {
        cell_map: &cell_map,
        passes: &BooleanBuffer::from(vec![false, true]),
        absent_passes: false,
    };
    let runs = Slabs::new(grid.runs(&[0]))
        .next(&grid, &[mask], 100)
        .unwrap();
    assert_eq!(runs, [Run::new(0, 3, 3), Run::new(0, 9, 3)]);
}

#[test]
fn a_variable_of_the_anchors_shape_is_not_copied() {
    let grid = Grid::new(shapes(ANCHOR)).unwrap();
    let (cell_map, _) = place(&grid, ANCHOR).unwrap();
    let values = Float32Array::from(vec![f32::NAN; 12]);
    let segments = cell_map.segments(&grid, &[Run::new(0, 0, 12)]);
    let column = nan_to_null(gather(&values, &segments).unwrap());
    assert_eq!(column.null_count(), 12);
    assert!(
        column
            .as_primitive::<Float32Type>()
            .values()
            .ptr_eq(values.values())
    );
}

#[test]
fn a_cropped_layout_finds_cells_among_the_kept_elements() {
    let grid = Grid::new(shapes(ANCHOR)).unwrap();
    let (cell_map, _) = place(&grid, ANCHOR).unwrap();
    assert!(cell_map.follows_grid() && !place(&grid, &[("y", 2)]).unwrap().0.follows_grid());
    let (cropped, _) = cell_map.cropped(&grid, &[Run::new(0, 1, 2), Run::new(0, 6, 4)]);
    let segments = cropped.segments(&grid, &[Run::new(0, 2, 1), Run::new(0, 7, 2)]);
    let column = gather(&Int32Array::from(vec![1, 2, 6, 7, 8, 9]), &segments).unwrap();
    assert_eq!(column.as_primitive::<Int32Type>().values(), &[2, 7, 8]);
}
