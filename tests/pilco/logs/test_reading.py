"""Files as people save them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.io import savemat

from pilco.logs import Columns, read_log

COLUMNS = Columns("time", ["position", "angular_rate"], ["torque"])
NAMES = ["time", "position", "angular_rate", "torque"]
NUMBERS = np.column_stack([np.arange(41) * 0.025, np.random.default_rng(0).normal(size=(41, 3))])
NUMBERS = NUMBERS.round(4)
LINES = [",".join(NAMES), *(",".join(map(str, row)) for row in NUMBERS)]
CLEAN = "\n".join(LINES) + "\n"


@pytest.fixture
def read(tmp_path):
    def read(text, columns=COLUMNS, step=0.05, encoding="utf-8"):
        (tmp_path / "log.csv").write_bytes(text.encode(encoding))
        return read_log(tmp_path / "log.csv", columns, step)

    return read


def assert_clean(log):
    (episode,) = log.episodes
    assert (log.rows, log.dropped) == (41, 0)
    assert np.array_equal(episode.observations, NUMBERS[::2, 1:3])
    assert np.allclose(episode.actions[:, 0], NUMBERS[:-1, 3].reshape(-1, 2).mean(1), 0, 1e-14)


def with_clock(style, start="2025-03-04 11:59:59.5"):
    times = pd.Timestamp(start) + pd.to_timedelta(25 * np.arange(41), "ms")
    rows = [
        f"{t:{style}},{line.partition(',')[2]}" for t, line in zip(times, LINES[1:], strict=True)
    ]
    return "\n".join([LINES[0], *rows])


def with_cell(line, column, text):
    rows = [row.split(",") for row in LINES]
    rows[line - 1][column] = text
    return "\n".join(map(",".join, rows))


def european(text):
    return text.replace(",", ";").replace(".", ",")


def with_remarks(remarks, first=False, table=CLEAN):
    remarks = {1: "remark"} | remarks
    pairs = [(line, remarks.get(k, "")) for k, line in enumerate(table.splitlines(), 1)]
    return "\n".join(",".join(pair[::-1] if first else pair) for pair in pairs)


def with_units(units, table=CLEAN):
    return table.replace("\n", f"\n{units}\n", 1)


IN_MILLISECONDS = "\n".join(
    [LINES[0], *(f"{25 * k},{line.partition(',')[2]}" for k, line in enumerate(LINES[1:]))]
)
VARIANTS = {
    "units": with_units("s,rad,rad/s,Nm"),
    "units in brackets, twice": with_units("[s],[m],[1/s],1\n,Smp,Smp,Avg"),
    "units again": with_units("s,m,m/s,N") + f"{LINES[0]}\ns,m,m/s,N\n",
    "milliseconds": with_units("ms,m,m/s,N", IN_MILLISECONDS),
    "units of a clock": with_units("hh:mm:ss.ms,m,m/s,N", with_clock("%H:%M:%S.%f")),
    "a named zone": with_clock("%Y-%m-%d %H:%M:%S.%f Europe/Berlin"),
    "a zone as JavaScript writes it": with_clock("%a %b %d %Y %H:%M:%S.%f GMT+0100 (CET)"),
    "a zone as Java writes it": with_clock("%Y-%m-%dT%H:%M:%S.%f+01:00[Europe/Paris]"),
    "a zone that changes": with_clock("%H:%M:%S.%f UTC+1")
    .replace("11:59", "08:59")
    .replace("UTC+1", "UTC-2", 20),
    "a remark of two lines": with_remarks({5: '"arm, 6 inch\nwent 2, 3 times"', 9: '6" arm'}),
    "remarks left out": with_remarks({2: "start"}).replace(",\n", "\n"),
    "a comma in a name": with_remarks({1: "@"}).replace(",", ";").replace("@", "heat, K"),
    "aligned, with spaces in names": with_remarks(
        dict.fromkeys(range(2, 43), "20") | {1: "a b"}, True
    )
    .replace(",", "   ")
    .replace("_", " "),
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": european(CLEAN),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": european(CLEAN).replace(";", "\t"),
    "quoted decimal commas": '"' + european(CLEAN).replace(";", '","').replace("\n", '"\n"')[:-1],
    "spaces after commas": CLEAN.replace(",", ", "),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "other header": CLEAN.replace(LINES[0], " Time ,POSITION, Angular Rate,Torque "),
    "numpy's header": "# " + CLEAN,
    "title": 'Rig 2, "6 inch arm; 20 °C\n\n' + CLEAN,
    "title with the names": "Log of time position angular_rate torque\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n").replace("\n\n", "\n,,,\n  \n", 9),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": LINES[0] + "\n" + ",\n".join(LINES[1:]) + ",",
    "other columns": CLEAN.replace("\n", ',"a, b",\n'),
    "header again": "\n".join([*LINES[:20], LINES[0], *LINES[20:]]),
    "clock": with_clock("%H:%M:%S.%f"),
    "clock past midnight": with_clock("%H:%M:%S.%f", "2025-03-04 23:59:59.5"),
    "12-hour clock": with_clock("%m/%d/%Y %I:%M:%S.%f %p", "2025-03-04 12:59:59.5"),
    "ISO times": with_clock("%Y-%m-%dT%H:%M:%S.%f+02:00", "2025-12-31 23:59:59.5"),
    "minutes and seconds": with_clock("%M:%S.%f", "2025-03-04 00:00:59.5"),
    "everything": "\ufeffVersuch 3;;;\r\n"
    + european(with_clock("%H:%M:%S.%f")).upper().replace("\n", ";\r\n;;;;\r\n"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_reads_like_the_clean_file(read, name):
    assert_clean(read(VARIANTS[name]))


def test_a_title_in_another_encoding_does_no_harm(read):
    assert_clean(read("Prüfstand, 20 °C\n" + CLEAN, encoding="cp1252"))


def test_reading_in_pieces_changes_nothing(read, monkeypatch):
    monkeypatch.setattr("pilco.tables.rows.CELLS_AT_ONCE", 12)
    assert_clean(read(VARIANTS["everything"]))
    with pytest.raises(ValueError, match="line 37: the column 'torque'"):
        read(with_cell(37, 3, "off"))


def test_arrays_read_like_the_file(tmp_path):
    arrays = dict(zip(NAMES, NUMBERS.T, strict=True))
    dated = arrays | {
        "time": np.datetime64("2025-03-04") + np.arange(41) * np.timedelta64(25, "ms")
    }
    np.savez(tmp_path / "log.npz", **arrays)
    frame = pd.DataFrame(arrays)
    zoned = frame.assign(time=pd.DatetimeIndex(dated["time"], tz="+02:00"))
    for source in (arrays, dated, zoned, frame, frame.to_records(), tmp_path / "log.npz"):
        assert_clean(read_log(source, COLUMNS, 0.05))
    masked = arrays | {"torque": np.ma.masked_array(arrays["torque"], np.arange(41) == 11)}
    assert read_log(masked, COLUMNS, 0.05).dropped == 1


def test_matlab_and_numpy_files_read_like_the_text(tmp_path):
    frame = pd.DataFrame(NUMBERS, columns=NAMES)
    savemat(tmp_path / "plain.mat", frame.to_dict("list") | {"rig": "two"}, oned_as="column")
    savemat(tmp_path / "struct.MAT", {"trial": frame.to_dict("list")}, appendmat=False)
    np.save(tmp_path / "fields.npy", frame.to_records())
    for name in ("plain.mat", "struct.MAT", "fields.npy"):
        assert_clean(read_log(tmp_path / name, COLUMNS, 0.05))

    savemat(tmp_path / "matrix.mat", {"y": NUMBERS.T})
    np.save(tmp_path / "matrix.npy", NUMBERS)
    assert_clean(read_log(tmp_path / "matrix.mat", Columns("y(1)", ["y(2)", "y(3)"], "y(4)"), 0.05))
    assert_clean(read_log(tmp_path / "matrix.npy", Columns("0", ["1", "2"], "3"), 0.05))


def test_a_matlab_file_that_crashes_scipy_is_refused(tmp_path):
    savemat(path := tmp_path / "log.mat", {"time": [0.0]})
    path.write_bytes(path.read_bytes().replace(b"time\x09\x00", b"time\x00\x00"))
    with pytest.raises(ValueError, match="log.mat: it cannot be read as what MATLAB saves"):
        read_log(path, COLUMNS, 0.05)


def test_a_workbook_reads_like_the_text(tmp_path):
    frame = pd.DataFrame(NUMBERS, columns=NAMES)
    frame["time"] = pd.Timestamp("2025-03-04") + pd.to_timedelta(25 * np.arange(41), "ms")

    def save(*sheets):
        with pd.ExcelWriter(tmp_path / "log.xlsx") as book:
            pd.DataFrame({"Rig": [2]}).to_excel(book, sheet_name="About")
            for sheet in sheets:
                frame.to_excel(book, sheet_name=sheet, startrow=2)
        return tmp_path / "log.xlsx"

    assert_clean(read_log(save("Monday"), COLUMNS, 0.05))
    with pytest.raises(ValueError, match="'Monday', 'Friday'.* all have the columns"):
        read_log(save("Monday", "Friday"), COLUMNS, 0.05)


def test_a_log_with_no_clock_takes_an_interval(read):
    columns = replace(COLUMNS, time=None, interval=0.025)
    lines = [line.partition(",")[2] + "\n" for line in LINES]
    assert_clean(read("".join(lines), columns))
    assert [len(each) for each in read("".join(lines * 2), columns).episodes] == [20, 20]


def test_the_separator_can_be_given(read):
    assert_clean(read(CLEAN.replace(",", "~"), replace(COLUMNS, separator="~")))
    assert_clean(read(with_remarks({1: "a;b"}), replace(COLUMNS, separator=",")))
    assert_clean(read(VARIANTS["tabs"], replace(COLUMNS, separator="tab")))


def test_a_row_that_lost_a_cell_does_not_shift(read):
    table = with_remarks(dict.fromkeys(range(2, 43), "20"), table=with_cell(13, 1, "@"))
    log = read(table.replace("@,", ""))
    assert (log.dropped, len(log.episodes)) == (1, 2)


@pytest.mark.parametrize("text", ["", " ", "NaN", "nan", "N/A", "inf", "9.9e37"])
@pytest.mark.parametrize("column", range(4))
def test_a_row_with_a_missing_cell_is_counted_and_never_spanned(read, text, column):
    log = read(with_cell(13, column, text))  # The row at 0.275 s lies between two steps.
    before, after = log.episodes
    assert log.dropped == 1
    assert np.array_equal(before.observations, NUMBERS[:11:2, 1:3])
    assert np.array_equal(after.observations, NUMBERS[12::2, 1:3])


def test_a_row_of_nothing_but_nan_is_dropped_rather_than_empty(read):
    log = read("\n".join([*LINES[:12], "NaN,NaN,NaN,NaN", *LINES[13:]]))
    assert (log.dropped, len(log.episodes)) == (1, 2)


def test_a_last_line_that_was_cut_off_is_dropped(read):
    log = read(CLEAN + "1.025,0.3")
    assert (log.dropped, log.steps) == (1, 20)


def test_the_exact_spelling_wins(read):
    text = CLEAN.replace(LINES[0], "t,T,angular_rate,torque")
    assert_clean(read(text, Columns("t", ["T", "angular_rate"], ["torque"])))


def test_a_constant_action_stays_exactly_constant(read):
    rows = [line.rpartition(",")[0] + ",0" for line in LINES[1:]]
    assert torch.all(read("\n".join([LINES[0], *rows])).episodes[0].actions == 0)


REFUSED = {
    "line 3: there is no column 'torque' among 'time', 'position', 'angular_rate', 'tau'": (
        "Title\n\n" + CLEAN.replace("torque", "tau")
    ),
    "line 1: there is no column 'time' among 'a', 'b'": "a;b\n1;2\n",
    "line 1: columns 4 and 5 are each called 'torque'": CLEAN.replace("torque", "torque,torque"),
    "line 9: the column 'position' holds 'stuck'": "Title\n\n" + with_cell(7, 1, "stuck"),
    "line 7: the column 'time' holds 'noon'": with_cell(7, 0, "noon"),
    "line 7: the column 'position' holds '1,234'": with_cell(7, 1, '"1,234"'),
    "line 7: the column 'position' holds '0,5'": with_cell(7, 1, '"0,5"'),
    "line 7: the column 'position' holds '1.234'": european(with_cell(7, 1, "@")).replace(
        "@", "1.234"
    ),
    "line 7: it has more cells than the header": with_cell(7, 1, "0,5"),
    'line 6: a " opens a cell': with_remarks({6: '"', 20: '"'}),
    'line 7: a " opens a cell': with_remarks({7: '"stuck', 8: 'free"'}, first=True),
    'line 8: a " opens a cell': with_remarks({8: '"'}),
    'line 9: a " opens a cell': with_remarks({9: '"'}) + "\n1,2,3,4," * 20_000,
    "line 2: it has 5 cells between spaces, but the header has 6": (
        with_remarks(dict.fromkeys(range(2, 43), "20") | {1: "motor temp"}, True).replace(",", " ")
    ),
    "line 7: it has 4 cells between spaces": with_remarks(
        dict.fromkeys(range(2, 43), "20"), table=with_cell(7, 1, "")
    ).replace(",", "  "),
    "give the interval between rows": CLEAN.replace("time", "sample"),
    "if those are split wrongly, give the separator": CLEAN.replace(",", "~"),
    "line 302: it has more cells": "Title\n" + CLEAN + "\n" * 258 + "1,2,3,4,5,6,7",
    "too few rows: up to line 3 the column 'time' covers 0 steps": "\n".join(LINES[:3]),
    "the column 'torque' is often empty": "\n".join([LINES[0], "0,1,2,", "0.05,1,2,"]),
    "it often stands still or goes back": "\n".join([LINES[0], *LINES[:0:-1]]),
    "'time' advances by 25 at a time": "\n".join([LINES[0], "0,1,2,3", "25,1,2,3"]),
    "no rows below its header": LINES[0],
    "it is empty": "\n",
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_bad_file_gets_one_sentence_that_names_it(read, message):
    with pytest.raises(ValueError, match=message) as error:
        read(REFUSED[message])
    assert "log.csv" in str(error.value)
    assert "\n" not in str(error.value)


def test_utf16_is_refused_with_the_remedy(read):
    with pytest.raises(ValueError, match="save it as CSV in UTF-8"):
        read(CLEAN, encoding="utf-16")


def test_too_many_rows_are_refused_before_any_is_parsed(read, monkeypatch):
    monkeypatch.setattr("pilco.tables.layout.MAX_ROWS", 41)
    assert_clean(read(CLEAN))
    with pytest.raises(ValueError, match="more than the 41 rows"):
        read(with_cell(2, 1, "text") + "\n2,0,0,0")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (NUMBERS, "no column 'time' among '0', '1', '2', '3'"),
        ({"time": [0, 1]}, "no column 'position'"),
        (dict.fromkeys(NAMES, [0, 1]) | {"torque": [0]}, r"'torque' has shape \(1,\), not \(2,\)"),
        (dict.fromkeys(NAMES, [0, 1]) | {"torque": [0, "x"]}, "row 1: the column 'torque' holds"),
        (dict.fromkeys(NAMES, []), "no rows"),
    ],
)
def test_bad_arrays_are_refused(arrays, message):
    with pytest.raises(ValueError, match=message):
        read_log(arrays, COLUMNS, 1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"state": [f"x{i}" for i in range(21)]}, "from 1 to 20, not 21"),
        ({"action": []}, "from 1 to 8, not 0"),
        ({"action": ["x"]}, "'x' is named twice"),
        ({"angles": ["y"]}, "the angle 'y'"),
        ({"degrees": ["u"]}, "the column in degrees 'u'"),
        ({"interval": 0.1}, "either the column of the time, or the interval"),
        ({"time": None, "interval": 0}, "positive"),
    ],
)
def test_bad_columns_are_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        Columns(**{"time": "t", "state": ["x"], "action": ["u"]} | changes)
