from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from commands import write
from convpipe import InputError

X = np.random.default_rng(0).uniform(0, 9, (20, 3)).round(2)
Y = X.argmax(1)
SUMS = X.sum(1).round(2)
IDS = np.random.default_rng(1).integers(10**17, 10**18, 20).tolist()
NAMED = {"age": (None, 1), "net_income": (None, 1), "debt": (None, 1)}
TEXTS = [f"film number {i} was, to me, {'good' if i % 2 else 'bad'}" for i in range(20)]


def rows(form="{a},{b},{c},{y}", part=range(20)):
    """A line for each sample. `word` is its class, and `sum` the target of a regression."""
    cells = (
        {"i": i, "n": i + 1, "y": Y[i], "sum": SUMS[i], "id": IDS[i], "text": TEXTS[i]}
        | {"word": ["ant", "bee", "cat"][Y[i]], "some": "check it" * (i % 7 == 3)}
        | dict(zip("abc", X[i], strict=True))
        for i in part
    )
    return "".join(form.format(**own) + "\n" for own in cells)


def summary(statistic, part=slice(None), labels=SUMS, digits=2):
    values = statistic(np.column_stack([X, labels])[part], axis=0)
    return ",".join(f"{value:.{digits}f}" for value in values) + "\n"


HEAD = "a,b,c,label\n"
NAMES = "name,a,b,c,target\n" + rows("s{i},{a},{b},{c},{sum}")
PIPES = rows(" {a} | {b} | {c} | {y}")
CLASSIFIED = {
    "title": "Test set 2024,,,\n\n" + HEAD + rows(),
    "title over other names": "Test set, as of May\nu,v,w,kind\n" + rows(),
    "title without a header": "Test set\n" + rows(),
    "title and semicolons": "Satz, Mai\n\na;b;c;label\n"
    + rows("{a};{b};{c};{y}").replace(".", ","),
    "export details": "File,d.csv\nTarget,kind\nRows,20\n\nu,v,w,kind\n" + rows(),
    "padded details": "Exported:,2024-05-01,,\nRows:,20,,\n,,,\nu,v,w,kind\n" + rows(),
    "details with numbers": "Accuracy,0.9,Loss,0.2\n" + HEAD + rows(),
    "ids that repeat": "patient_id," + HEAD + rows("10{y},{a},{b},{c},{y}"),
    "comments": "# made by run.py, v2\n# a,b,c,label\n" + rows() + "# end, at last\n",
    "groups and units": "Sizes,,,Truth\n" + HEAD + "cm,cm,kg,\n" + rows(),
    "margins": ",,,,,\n,a,b,,c,label\n" + rows(",{a},{b},,{c},{y}") + ",,,,,\n",
    "notes": HEAD + rows() + "\nSource: the lab,,,\nAccuracy,0.93,,\n* checked, twice\n",
    "headings": HEAD + "May,,,\n" + rows(part=range(9)) + "June,,,\n" + rows(part=range(9, 20)),
    "joined files": HEAD + rows(part=range(9)) + "\ufeff" + HEAD + rows(part=range(9, 20)),
    "joined in another order": HEAD
    + rows(part=range(9))
    + "label,c,b,a\n"
    + rows("{y},{c},{b},{a}", range(9, 20)),
    "pandas twice": ",Unnamed: 0,a,b,c,label\n" + rows("{i},{i},{a},{b},{c},{y}"),
    "R write.csv": '"","a","b","c","Species"\n' + rows('"{n}",{a},{b},{c},"{word}"'),
    "R write.table": '"a" "b" "c" "label"\n' + rows('"{n}" {a} {b} {c} {y}'),
    "savetxt": "# a b c label\n" + rows("{a:.18e} {b:.18e} {c:.18e} {y:.18e}"),
    "psql": "  a | b | c | label\n----+---+---+------\n" + PIPES + "(20 rows)\n",
    "markdown": "| a | b | c | label |\n|---|---|---|---|\n" + rows("| {a} | {b} | {c} | {y} |"),
    "sqlcmd": HEAD + "-,-,-,-----\n" + rows() + "\n(20 rows affected)\n",
    "Kaggle": "PassengerId,Kind,Name,a,b,c\n".replace("Kind", "Class")
    + rows('{n},{y},"Doe, J{i}",{a},{b},{c}'),
    "ids and dates": "a,Sample ID,day,b,c,kind\n" + rows("{a},{id},2024-01-{n:02},{b},{c},{y}"),
    "index in any language": "序号,甲,乙,丙,类别\n" + rows("{n},{a},{b},{c},{word}"),
    "index without a header": rows("{i},{a},{b},{c},{y}"),
    "file names": "file,a,b,c,label\n" + rows("{i}.png,{a},{b},{c},{y}"),
    "remarks": "a,b,c,kind,Bemerkung\n" + rows("{a},{b},{c},{y},{some}"),
    "remarks with numbers": "a,b,c,label,Bemerkung\n"
    + rows("{a},{b},{c},{y},ok", range(9))
    + rows("{a},{b},{c},{y},2", range(9, 20)),
    "a feature called index": "Index,b,c,label\n" + rows(),
    "labels in the middle": "a,Ground truth,b,c\n" + rows("{a},{y},{b},{c}"),
    "ragged remarks": "a,b,c,label,Notes\n" + rows("{a},{b},{c},{y},{some}").replace(",\n", "\n"),
    "names and words": "who,a,b,c,kind,Remarks\n" + rows("p{i},{a},{b},{c},{word},fine"),
    "separators at the ends": HEAD + rows("{a},{b},{c},{y},"),
    "numbered parts": "label,x_2,x_0,x_1,weight\n" + rows("{y},{c},{a},{b},0.5"),
    "units": HEAD + rows("{a} kg,{b}°C,{c},{y}"),
    "a class typed twice": HEAD + rows("{a},{b},{c},{word}").replace("cat", "Cat", 1),
    "currency": HEAD + rows("${a},{b} €,{c},{y}"),
    "total without a label": HEAD + rows() + summary(np.sum).rsplit(",", 1)[0] + ",\n",
    "total in place of a feature": HEAD
    + rows()
    + "Total,"
    + summary(np.sum, labels=Y).split(",", 1)[1],
}
MEASURED = {
    "total": "id,a,b,c,target\n" + rows("{i},{a},{b},{c},{sum}") + "Summe," + summary(np.sum),
    "total with the next index": ",a,b,c,y\n"
    + rows("{i},{a},{b},{c},{sum}")
    + "20,"
    + summary(np.sum),
    "total without a caption": "a,b,c,target\n" + rows("{a},{b},{c},{sum}") + summary(np.sum),
    "total among names": NAMES + "合計," + summary(np.sum) + "\nPrepared by Ann\n",
    "average among names": NAMES + "Moyenne," + summary(np.mean),
    "rough average by its caption": NAMES + "Average," + summary(np.mean, digits=0),
    "statistics": NAMES + "".join(f"z,{summary(f)}" for f in (np.min, np.max, np.mean, np.std)),
    "total first": NAMES.replace("\n", "\nAll," + summary(np.sum), 1),
    "subtotals": "name,a,b,c,target\n"
    + rows("s{i},{a},{b},{c},{sum}", range(8))
    + ("May," + summary(np.sum, slice(8)))
    + rows("s{i},{a},{b},{c},{sum}", range(8, 20))
    + ("June," + summary(np.sum, slice(8, 20)) + "All," + summary(np.sum)),
    "years": "2021,2022,2023,2024\n" + rows("{a},{b},{c},{sum}"),
    "years and names": "Country,2000,2010,2015,2020\n" + rows("c{i},{a},{b},{c},{sum}"),
    "wavelengths": "400,450,500,fat\n" + rows("{a},{b},{c},{sum}"),
}


@pytest.mark.parametrize("kind", CLASSIFIED)
def test_what_stands_around_the_samples_is_left_out(read, kind):
    Path("d.csv").write_bytes(CLASSIFIED[kind].encode())
    samples = read("d.csv", answer=[3])
    np.testing.assert_allclose(samples.tensors["x"], X, rtol=1e-6)
    assert samples.labels.tolist() == Y.tolist()


@pytest.mark.parametrize("kind", MEASURED)
def test_numbers_that_are_no_samples_are_left_out(read, kind):
    Path("d.csv").write_bytes(MEASURED[kind].encode())
    samples = read("d.csv", answer=[1], label_column="-1")
    np.testing.assert_allclose(samples.tensors["x"], X, rtol=1e-6)
    assert samples.labels.tolist() == SUMS.tolist()


def test_a_sample_that_happens_to_be_a_sum_or_a_mean_is_kept(read):
    for last in ("3,3,3,1", "1,1,1,0", "0,0,0,0"):
        text = f"{HEAD}1,1,1,0\n0,0,0,1\n2,2,2,0\n{last}\n"
        assert len(read(write("d.csv", text))) == 4


def test_one_rare_count_does_not_make_a_row_of_totals(read):
    text = HEAD + "0,1,1,1\n1,0,0,2\n0,0,0,0\n" * 3 + "0,0,3,0\n"
    assert len(read(write("d.csv", text))) == 10


def test_the_first_rows_of_a_sorted_table_may_add_up(read):
    start = "1,2,3\n5,4,9\n7,5,12\n13,11,24\n"
    assert len(read(write("d.csv", "a,b,c\n" + start + rows("{n}4,{n}2,{n}9")))) == 24


def test_the_last_row_of_a_long_sorted_table_is_no_row_of_maxima(read):
    text = "a,b,c\n" + "".join(f"{i // 2},{i // 3},{i // 4}\n" for i in range(300))
    assert len(read(write("d.csv", text))) == 300


def test_one_line_says_how_the_table_was_read(bench, read):
    text = "May\nid,Debt,Age,Net Income,label\n" + rows("{i},{c},{a},{b},{sum}")
    read(write("d.csv", text + "Total,,,," + str(SUMS.sum())), NAMED, limit=5)
    assert bench.notes == [
        "Read 5 of the 20 rows of d.csv: age from Age; net_income from Net Income; debt from Debt; "
        "labels from label. Left out: id; titles (line 1); totals (line 23)."
    ]


@pytest.mark.parametrize(
    ("head", "form", "options"),
    [
        ("DEBT,label,netIncome,Age (years),zip", "{c},{y},{b},{a},0.5", {}),
        ("debt,kind,net-income,age", "{c},{y},{b},{a}", {}),
        ("u,v,w,label", "{a},{b},{c},{y}", {}),
        ("debt,age,pay,label", "{c},{a},{b},{y}", {"columns": ["net_income=pay"]}),
        ("w,u,v,label", "{c},{a},{b},{y}", {"columns": ["u:v", "w"]}),
        ("u,z,v,w,label", "{a},0.5,{b},{c},{y}", {"skip_columns": ["z"]}),
    ],
)
def test_each_input_finds_its_column(read, head, form, options):
    samples = read(write("d.csv", f"{head}\n{rows(form)}"), NAMED, **options)
    np.testing.assert_allclose(np.hstack([samples.tensors[name] for name in NAMED]), X, rtol=1e-6)
    assert samples.labels.tolist() == Y.tolist()


@pytest.mark.parametrize(
    ("text", "inputs", "said", "options"),
    [
        ("age,pay,debt,label\n" + rows(), NAMED, "net_income=pay", {"columns": ["net_income=pay"]}),
        ("debt_usd,age_y,pay,label\n" + rows(), NAMED, "age=age_y", {"columns": ["0:2"]}),
        ("id,a,b,y\n" + rows("{i},{a},{b},{y}"), "x[?,3]", "like an id", {"columns": ["id:b"]}),
        ("a,b,c,d,y\n" + rows("{a},{b},{c},.5,{y}"), "x[?,3]", "--skip", {"skip_columns": ["d"]}),
        ("1,2,3,4\n" + rows("{a},{b},{c},{sum}"), "x[?,4]", "--header", {"header": True}),
        (NAMES + "All," + summary(np.sum, slice(17)), "x[?,3]", "not the sum", {"lines": ":21"}),
        ("Probe,a,b,y\n" + rows("{n},{a},{b},{y}"), "x[?,3]", "like an id", {"columns": [":b"]}),
        ("patient,a,b,y\n" + rows("10{n:02},{a},{b},{y}"), "x[?,3]", "an id", {"columns": [":b"]}),
        ("shop_id,a,b,y\n" + rows("{y},{a},{b},{y}"), "x[?,3]", "an id", {"columns": [":b"]}),
        ("debts,ages,income,label\n" + rows(), NAMED, "age=ages", {"columns": ["0:2"]}),
        (
            NAMES + f"All,{summary(np.sum)}Mean,4.1,4.2,4.3,12.6\n",
            "x[?,3]",
            ":21 to",
            {"lines": ":21"},
        ),
        ("a,b,Probe,y\n" + rows("{a},{b},{n},{y}"), "x[?,3]", "an id", {"columns": [":Probe"]}),
        ('"Best" of May\n' + HEAD + rows(), "x[?,3]", "quote.*--lines 2:", {"lines": "2:"}),
        ("0,1,2\n" + rows("{y},{y},{y}", range(19)), "x[?,3]", "--no-header", {"header": False}),
        (HEAD + rows() + "Total,1,2,3\n", "x[?,3]", "--lines", {"lines": ":21"}),
        (
            HEAD + rows("{i},{n},1,0").replace("7,8", '"7,250",8'),
            "x[?,3]",
            "--decimal",
            {"decimal": "point"},
        ),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_flag_that_settles_it(
    read, text, inputs, said, options
):
    with pytest.raises(InputError, match=said):
        read(write("d.csv", text), inputs)
    assert len(read("d.csv", inputs, **options)) == 20


def test_the_word_input_is_no_part_of_a_name(read):
    inputs = {"age_input": (None, 1), "input_pay": (None, 1), "debt_input": (None, 1)}
    samples = read(write("d.csv", "debt,age,pay\n" + rows("{c},{a},{b}")), inputs)
    np.testing.assert_allclose(np.hstack([samples.tensors[name] for name in inputs]), X, rtol=1e-6)


def test_the_advice_for_names_that_do_not_match_covers_every_input(read):
    with pytest.raises(InputError, match=r"named for age, .*--columns 'net_income=pay,debt=owed'"):
        read(write("d.csv", "id,age,pay,owed,label\n" + rows("{i},{a},{b},{c},{y}")), NAMED)


def test_a_number_of_things_is_no_id(read):
    text = "No. of staff,b,c,label\n" + rows("{i}7,{b},{c},{y}")
    assert read(write("d.csv", text)).tensors["x"][:3, 0].tolist() == [7, 17, 27]


def test_a_class_that_does_not_fit_the_model_may_be_a_feature(read):
    text = "Class,a,b,Survived\n1,0.5,2.5,1\n3,1.5,0.5,0\n2,2.5,1.5,1\n"
    with pytest.raises(InputError, match="may be Class or Survived"):
        read(write("d.csv", text), answer=[1])


@pytest.mark.parametrize(
    "text",
    [
        '"1,234.5","2,000",(3),yes\n"7,000",0.5,-1,no\n',
        "1.234,5;2.000;3-;t\n7.000;0,5;-1;f\n",
        "1\u00a0234,5;2 000;\u22123;TRUE\n7'000;,5;-1;FALSE\n",
    ],
)
def test_numbers_may_be_formatted(read, text):
    Path("d.csv").write_bytes(text.encode())
    assert read("d.csv", "x[?,4]").tensors["x"].tolist() == [
        [1234.5, 2000, -3, 1],
        [7000, 0.5, -1, 0],
    ]


def test_long_ids_keep_every_digit(read):
    text = "w,user,label\n" + rows("0.5,{id},{id}.0")
    model = {"user": (None,), "w": (None, 1)}
    samples = read(write("d.csv", text.replace("0.5", "2")), model, "int64")
    assert samples.tensors["user"].tolist() == samples.labels.tolist() == IDS
    with pytest.raises(InputError, match="lost its last digits"):
        read(write("d.csv", "user,w\n1.23457E+17,2\n"), model, "int64")


def test_ids_that_differ_in_their_last_digit_are_different_classes(bench):
    model = bench.run("np.model", inputs="x[?]", dtype="int64")
    output = replace(model.signature.outputs[0], dtype="int64")
    model = replace(model, signature=replace(model.signature, outputs=(output,)))
    write("d.csv", f"x,label\n{IDS[0]},{IDS[0] + 1}\n{IDS[1]},{IDS[1]}\n")
    verdict = bench.run("evaluate", models=model, data=Path("d.csv"))
    assert verdict.figures["accuracy"][0]["metrics"] == {"top1": {"value": 0.5}}


def test_another_code_page_matters_only_in_cells_that_are_read(read):
    text = "Größe,b,c,label,Notes\n" + rows("{a},{b},{c},{y},vérifié")
    Path("d.csv").write_bytes(text.encode("cp1252"))
    assert read("d.csv").labels.tolist() == Y.tolist()
    with pytest.raises(InputError, match=r"d\.csv:2: this is not UTF-8"):
        read("d.csv", "x[?]", "string", text_columns=["Notes"])


@pytest.mark.parametrize(
    "text",
    [
        "Reviews of May\n\ntext,label\n" + rows('"{text}",{y}') + "\nSource: the shop,\n",
        "Exported,2024\nRows,20\n\nText,Label\n" + rows('"{text}",{word}') + "Total,20\n",
        "Tweet,Mood\n" + rows('"{text}",{word}'),
        "id,user,Body,stars,Notes\n" + rows('{id},u{i},"{text}",{y},{some}'),
        "text\tlabel\n" + rows("{text}\t{y}") + f"Gesamt\t{Y.sum()}\n",
        "text,label\n"
        + rows('"{text}",{y}', range(9))
        + "text,label\n"
        + rows('"{text}",{y}', range(9, 20)),
        rows('{y},"{text}"'),
        "review,body,label\n" + rows('{n},"{text}",{y}'),
    ],
)
def test_texts_are_found_in_the_same_way(read, text):
    samples = read(write("d.csv", text), "x[?]", "string", answer=[3])
    assert (samples.tensors["x"].astype(str).tolist(), samples.labels.tolist()) == (
        TEXTS,
        Y.tolist(),
    )


@pytest.mark.parametrize(
    "text", ["text\n" + rows("{text}"), "text,more\n" + rows('"{text}",{some}')]
)
def test_a_text_alone_is_no_note(read, text):
    assert read(write("d.csv", text), "x[?]", "string").tensors["x"].astype(str).tolist() == TEXTS


@pytest.mark.parametrize("head", ["Tweet,Mood,Opmerking", "text,label,Review"])
def test_two_columns_of_prose_are_not_guessed_to_be_a_pair(read, head):
    text = f"{head}\n" + rows('"{text}",{y},checked twice by Ann')
    with pytest.raises(InputError, match="twice for a pair"):
        read(write("d.csv", text), "x[?]", "string")
