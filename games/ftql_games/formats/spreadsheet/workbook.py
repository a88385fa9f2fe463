"""Excel and OpenDocument workbooks."""

from pathlib import Path

lazy from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ftql_games.errors import GameError
from ftql_games.formats.arrays import translate_library_errors
from ftql_games.formats.number_parsing import format_float, truncate_repr
from ftql_games.formats.spreadsheet.cells import is_label
from ftql_games.formats.spreadsheet.grid import Grid, build_grid


def read_workbook_grid(path: Path, sheet_name: str | None) -> Grid:
    """Read the worksheet `sheet_name`, or by default the only visible one that has numbers."""
    candidates = []
    with path.open("rb") as file, translate_library_errors("not a readable workbook"):
        workbook = CalamineWorkbook.from_filelike(file)
        for metadata in workbook.sheets_metadata:
            is_visible = metadata.visible == SheetVisibleEnum.Visible
            is_selected = metadata.name == sheet_name if sheet_name else is_visible
            if is_selected and metadata.typ == SheetTypeEnum.WorkSheet:
                sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=False)
                rows = [list(map(_format_cell, row)) for row in sheet.to_python()]
                if any(cell and not is_label(cell) for row in rows for cell in row):
                    candidates.append((rows, sheet.start or (0, 0)))
    if len(candidates) != 1:
        raise GameError(
            f"expected one worksheet with numbers, found {len(candidates)}; select one of"
            f" {truncate_repr(workbook.sheet_names)} with `game_params.sheet=NAME`"
        )
    rows, origin = candidates[0]
    return build_grid(rows, separator="\t", origin=origin)


def _format_cell(value: object) -> str:
    return format_float(value) if isinstance(value, float) else str(value)
