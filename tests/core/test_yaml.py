"""Reading and writing YAML."""

import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from dasolus.core.errors import InputError
from dasolus.core.files import MAX_NESTING
from dasolus.core.settings import Key
from dasolus.core.yaml_files import MAX_VALUES, dump_yaml, parse_yaml

pytestmark = pytest.mark.filterwarnings("error")

TEXTS = ["010", "08", "1:30", "2024-01-01", "0o7", "0b1", "0x1_F", "=", "y", "n", "oFF", "-.nan", "1e", "1,000", "1٣"]
# What version 0.1.0 reads them as.
READINGS = [
    *((text, text) for text in TEXTS),
    ("[yes, No, ON, off, true, FALSE]", [True, False, True, False, True, False]),
    ("[~, null, NULL, 'null', 'no', \"1\"]", [None, None, None, "null", "no", "1"]),
    ("[0, -7, +7, 1_000, 0x1F]", [0, -7, 7, 1000, 31]),
    ("[3e-4, 1E6, .3E3, 1., 1_0.5, -.INF, .nan]", [0.0003, 1e6, 300.0, 1.0, 10.5, -math.inf, math.nan]),
    ("[!!str 1, !!float 1, !!int '3']", ["1", 1.0, 3]),
    ("", None),
    ("a:\t1\t# why\n\t\n\t# why\nb:\t'c\td'\t\n", {"a": 1, "b": "c\td"}),
    ('{\n\t"a":\t[1_000, 2,],\t# why\n}', {"a": [1000, 2]}),
    ("a: |\r\n \r\n  b\tc\r\nd:\r\n", {"a": "\nb\tc\n", "d": None}),
    ("a: [\n1,\n]", {"a": [1]}),
    ("[mine:agent]", ["mine:agent"]),
    ("{a:b: 1}", {"a:b": 1}),
    ("{a:[1], b:{c: 2}, d:}", {"a": [1], "b": {"c": 2}, "d": None}),
    ('["a":1]', [{"a": 1}]),
    ("a: &a {b: 1, c: 2}\nd: {<<: *a, c: 3}", {"a": {"b": 1, "c": 2}, "d": {"b": 1, "c": 3}}),
    ("<<: [{a: 1}, {a: 2, b: 3}]", {"a": 1, "b": 3}),
    ("a: &a b\n*a: 1", {"a": "b", "b": 1}),
    ("{a/b: 1, A/b: 2, 7: é}", {"a/b": 1, "A/b": 2, 7: "é"}),
    *((f"%YAML 1.{minor}\n---\n[no, 010, 3e-4]\n...\n", [False, "010", 0.0003]) for minor in range(4)),
]


@pytest.mark.parametrize(("text", "value"), READINGS, ids=[text for text, _ in READINGS])
def test_text_reads_as_it_always_has(text, value):
    for content in (text, text.encode(), text.encode("utf-8-sig"), text.encode("utf-16")):
        assert repr(parse_yaml(content, "it")) == repr(value)  # Unlike ==, repr tells 1 from 1.0 and True.


def test_a_key_from_a_file_has_the_line_that_gave_its_value():
    values = parse_yaml(b"a: &a\r\n  b: 1\r\n  c: 2\r\n\r\nd:\r\n  <<: *a\r\n  c: 3\r\n", "it")
    assert [key.place for key in (*values, *values["d"])] == [f"it, line {line}" for line in (1, 5, 2, 7)]
    assert [type(key) for key in parse_yaml("a: 1", "an override")] == [str]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("é:\n\tb: 1", "line 2: .*Indent with spaces, not tabs$"),
        ("a:\t1\nb: [", "line 2: [^.]*$"),
        ("a: 1\nb:\xa02\nc: 3", "line 3: .*Line 2 has a no-break space"),
        ("a_b: 1\n\nA-b: 2", "line 3: the key 'A-b' is given twice, first on line 1"),
        ("a: 1\nb: *c", "line 2: .*undefined alias"),
        ("a: 1\nb: {{c}}", "line 2: .*unhashable key"),
        ("a: 1\n---\nb: 2", "line 2: .*another document"),
        ("a: 1\nb: !!python/name:os.getcwd", "line 2: .*python/name"),
    ],
)
def test_a_mistake_has_its_line(text, message, encoding):
    with pytest.raises(InputError, match=f"^it, {message}"):
        parse_yaml(text.encode(encoding), "it")


@pytest.mark.parametrize("text", [r'"\U0011FFFF"', r'"\UFFFFFFFF"', "!!bool x", "!!float " + "1:" * 200 + "1"])
def test_a_malformed_value_is_refused(text):
    with pytest.raises(InputError, match="malformed value"):
        parse_yaml(text, "it")


def test_another_encoding_is_refused():
    with pytest.raises(InputError, match="Save it as UTF-8"):
        parse_yaml("a: café".encode("cp1252"), "it")


def test_input_at_the_limits_is_read():
    nested = "[" * MAX_NESTING + "]" * MAX_NESTING
    assert repr(parse_yaml(nested, "it")) == nested
    assert repr(parse_yaml(f"[&a {nested[2:-2]}, [*a]]", "it")[1]) == nested[1:-1]
    assert parse_yaml("- 1\n" * (MAX_VALUES - 1), "it") == [1] * (MAX_VALUES - 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[" * (MAX_NESTING + 1) + "]" * (MAX_NESTING + 1), "line 1: more than 20 levels"),
        ("- " * 400_000, "line 1: more than 20 levels"),
        ("- 1\n" * 200_000, "line 20000: .* 20,000 values"),
        ("a: 1\nb: &b [*b]", "line 2: aliases"),
        ("- &0 [1, 1]\n" + "".join(f"- &{i + 1} [*{i}, *{i}]\n" for i in range(60)), "line 13: aliases"),
        ("- &0 {}\n" + "".join(f"- &{i + 1} {{<<: [*{i}, *{i}]}}\n" for i in range(60)), "line 11: aliases"),
        (
            "- &0 1\n" + "".join(f"- &{i + 1} {'[' * 18}*{i}{']' * 18}\n" for i in range(40)) + "- {*40: 1}",
            "line 3: ali",
        ),
        ("- &0 " + "x" * 10_000 + "\n" + "- *0\n" * 100, "line 101: aliases .* 1,000,000 characters"),
    ],
    ids=["deep", "very deep", "long", "cycle", "alias bomb", "merge bomb", "deep aliases", "long aliases"],
)
def test_absurd_input_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_yaml(text, "it")


def test_what_is_written_reads_back_here_and_in_plain_pyyaml():
    texts = [*TEXTS, "no", "1e6", "1_0", ".3E3", "", "~", "<<", " é: #\t", "a\nb", "a\x85b", "long " * 40]
    values = {"z": texts, "keys": dict.fromkeys(texts), "a": [1e-7, 1e22, -0.5, 1.0, math.inf, 10, True, None, {}]}
    text = dump_yaml(values)
    assert repr(parse_yaml(text, "it")) == repr(yaml.safe_load(text)) == repr(values)


def test_keys_from_a_file_are_written_as_plain_text():
    key = Key("é")
    assert dump_yaml({key: {key: [key]}, Key("1e6"): 1}) == "é:\n  é:\n  - é\n'1e6': 1\n"


def test_threads_do_not_disturb_each_other():
    configs = [{"seed": seed, "steps": list(range(seed, seed + 100))} for seed in range(16)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda values: parse_yaml(dump_yaml(values), "it"), configs)) == configs


def test_pyyaml_is_left_as_it_was():
    script = """
import yaml

def tables():
    classes = yaml.SafeLoader, yaml.SafeDumper, yaml.Loader, yaml.Dumper
    return repr([getattr(each, name) for each in classes for name in dir(each) if name.startswith("yaml_")])

before = tables()
from dasolus.core.yaml_files import dump_yaml, parse_yaml
dump_yaml(parse_yaml(b"a: 3e-4", "it"))
assert tables() == before
"""
    subprocess.run([sys.executable, "-c", script], check=True)
