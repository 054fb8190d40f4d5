import random
import re

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import mbrl
from envs import discrete

MAP = "#####\n#S.G#\n#.###\n"


def shortest(env):
    mdp = mbrl.MDP.from_gymnasium(env)
    return round(np.log(mbrl.solve(mdp, 0.9, 1e-12).values @ mdp.start) / np.log(0.9)) + 1


@pytest.mark.parametrize(
    "text",
    [
        MAP.replace("\n", "\r\n"),
        "\ufeff" + MAP,
        "\n\n" + MAP + "  \n\n",
        MAP.replace("\n", " \t\n"),
        "    " + MAP.replace("\n", "\n    "),
        MAP.lower(),
        MAP.replace(".", " "),
    ],
)
def test_a_map_as_people_save_it(text, tmp_path):
    (tmp_path / "map.txt").write_bytes(text.encode())
    for maze in (discrete.Maze(text), discrete.Maze.from_file(tmp_path / "map.txt")):
        assert np.array_equal(maze.cells, discrete.Maze(MAP).cells)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("S.G\n.x.", "row 2, column 2: 'x'"),
        ("ß.G", "column 1: 'ß'"),
        pytest.param("S" * 50_000 + "\n#" * 50_000, "far shorter", id="ragged"),
        pytest.param("S\n" * 2_000_000, "over 1,000,000 rows", id="tall"),
        ("S.G\n..", "row 2 has 2 cells"),
        ("S . G", "row 1 has a space"),
        ("..G", "no start"),
        ("", "no start"),
    ],
)
def test_a_bad_map_says_why(text, message):
    with pytest.raises(ValueError, match=message):
        discrete.Maze(text)


def test_a_file_past_the_limit_is_not_read_whole(tmp_path):
    with open(tmp_path / "map.txt", "wb") as file:
        file.truncate(2**36)  # takes no room on the disk
    with pytest.raises(ValueError, match="over 25,000,000 characters"):
        discrete.Maze.from_file(tmp_path / "map.txt")


def damaged(generator):
    pieces = [*"#.SGsg \n\r\t\0\x0c\x85\xa0\u2028\ufeffßſé", "\r\n", "\n\n", "    "]
    data = generator.choice([MAP, MAP.replace(".", " "), "S", ""]).encode()
    for _ in range(generator.randrange(4)):
        piece = generator.choice([*map(str.encode, pieces), generator.randbytes(2), data[:99]])
        at, times = generator.randint(0, len(data)), generator.choice([0, 1, 1, 1, 2, 300])
        data = data[:at] + piece * times + data[at + generator.randrange(2) :]
    return data


@pytest.mark.parametrize(("seed", "files"), [(0, 600)])
def test_a_damaged_file_gives_its_maze_or_says_why(tmp_path, seed, files):
    generator, path, refusals = random.Random(seed), tmp_path / "map.txt", []
    for _ in range(files):
        path.write_bytes(data := damaged(generator))
        try:
            cells = discrete.Maze.from_file(path).cells
        except ValueError as error:
            refusals.append(str(error))
            continue
        assert "".join(cells[cells != "."]).encode() == re.sub(rb"[^#SG]", b"", data.upper())
        assert np.array_equal(discrete.Maze("\n".join(map("".join, cells))).cells, cells)
    assert 0.1 < len(refusals) / files < 0.9
    assert [text for text in refusals if not re.search("map row|the map|not UTF-8", text)] == []


def test_corridors_have_no_loops():
    floor = discrete.Maze(discrete.corridor_map(9, seed=0)).cells != "#"
    links = (floor[1:] & floor[:-1]).sum() + (floor[:, 1:] & floor[:, :-1]).sum()
    assert floor.sum() == 2 * 81 - 1 == links + 1


def test_slips_go_sideways():
    env = discrete.Maze("...\n.S.\n...", slip=0.2)
    assert sorted(env.P[4][0]) == [(0.1, 3, 0, False), (0.1, 5, 0, False), (0.8, 1, 0, False)]
    env.reset(seed=0)
    arrivals = [env.reset() and env.step(0)[0] for _ in range(2000)]
    assert np.bincount(arrivals)[[1, 3, 5]] / 2000 == pytest.approx([0.8, 0.1, 0.1], abs=0.03)


@pytest.mark.parametrize(
    ("make", "lengths"), [(discrete.blocking_maze, (10, 16)), (discrete.shortcut_maze, (16, 10))]
)
def test_changing_mazes(make, lengths):
    env = make(at=2)
    for _ in range(2):
        env.reset(seed=0)
        for length in (lengths[0], lengths[0], lengths[1]):
            env.step(2)
            assert shortest(env) == length


def test_mazes_of_any_size():
    assert shortest(discrete.Maze(discrete.random_map(30, seed=0, walls=0.9))) == 58
    assert (discrete.dyna_maze(2, 4).cells != "#").sum() == 8 * 47


@pytest.mark.parametrize("make", [discrete.four_rooms, discrete.gridworld, discrete.random_walk])
def test_gymnasium_accepts_them(make):
    check_env(make(), skip_render_check=True)
    with pytest.raises(ValueError, match="action -1 is not allowed"):
        make().step(-1)
