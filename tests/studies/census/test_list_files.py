"""A list of names in a file: every name is surveyed, or its loss is reported."""

import gzip
import io
import random
import zipfile

import pytest

from tests.madeup.replies import page
from webstudy.runs.arguments import Arguments
from webstudy.runs.errors import BadInput
from webstudy.studies.census.job import ARGUMENTS, read_job
from webstudy.studies.census.lists import domains
from webstudy.studies.census.lists.domains import read_domains
from webstudy.studies.census.lists.rows import read_domain_list
from webstudy.studies.census.names import Target

NAMES = ["example.com", "xn--mnchen-3ya.de", "blog.example.org"]


def read(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "list.csv"
    path.write_bytes(text.encode(encoding))
    entries = list(read_domains(str(path), None).entries)
    names = [entry.name for entry in entries if isinstance(entry, Target)]
    return names, [entry.where for entry in entries if not isinstance(entry, Target)]


@pytest.mark.parametrize(
    "text",
    [
        "example.com\nmünchen.de\nblog.example.org",
        "\ufeffEXAMPLE.COM\r\n\r\n  MÜNCHEN.DE \t\r\nblog.example.org.\r\n",
        "example.com\rmünchen.de\rblog.example.org\r",
        "# mine\nwww.example.com # first\n  # more\nmünchen.de\nblog.example.org/a?b=1,2#c\n",
        "https://www.example.com/a,b\nHTTP://münchen.de:80\n//blog.example.org\n",
        "1,example.com\n2,münchen.de\n3,blog.example.org\n",
        "#N/A,example.com\n#DIV/0!,münchen.de\n#4,left-out.example\n3,blog.example.org\n",
        "1 example.com\n2  münchen.de\n3 blog.example.org\n",
        "example.com,\nmünchen.de,\nblog.example.org\n",
        "example.com, the shop\nmünchen.de\nblog.example.org\n",
        "domain\nexample.com\nmünchen.de\nblog.example.org\n",
        '"Website"\n"example.com"\n"münchen.de"\n"blog.example.org"\n',
        "Rank;Domain;Share\n1;example.com;0,5\n;;\n2;münchen.de;1,5\n3;blog.example.org;2\n",
        "sep=;\nRang;Seite\n1;example.com\n2;münchen.de\n3;blog.example.org\n",
        "#\tURL\n1\texample.com\n2\tmünchen.de\n3\tblog.example.org\n",
        "Our sites,,\n,,\nName,URL,Mail\n"
        'Shop.com,example.com,a@b.example\n"City, The",münchen.de,\nBlog.net,blog.example.org,\n',
        'Domain,Note\nexample.com,"two\nlines"\nmünchen.de,no. #1\nblog.example.org,\n',
    ],
)
def test_lists_as_people_have_them(tmp_path, text):
    assert read(tmp_path, text) == (NAMES, [])


def test_bad_lines_are_reported_with_their_numbers(tmp_path):
    text = 'not a name\nexample.com\n\n42\nme@example.com\nftp://a.example\na..b\na"b\nb.example\n'
    assert read(tmp_path, text) == (
        ["example.com", "b.example"],
        [f"list.csv, line {number}" for number in (1, 4, 5, 6, 7, 8)],
    )


def test_a_bad_first_line_of_a_ranking_is_no_header(tmp_path):
    assert read(tmp_path, "1,oops\n2,a.example\n3,\n") == (
        ["a.example"],
        ["list.csv, line 1", "list.csv, line 3"],
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_a_list_and_its_own_columns_in_any_encoding(tmp_path, encoding):
    assert read(tmp_path, "müller.de", encoding) == (["xn--mller-kva.de"], [])
    path = tmp_path / "list.csv"
    path.write_text("Domain;Größe\na.example;groß\nmüller.de;5 €", encoding, newline="\r\n")
    assert list(read_domains(str(path), None).entries) == [
        Target("a.example", columns=(("größe", "groß"),)),
        Target("xn--mller-kva.de", columns=(("größe", "5 €"),)),
    ]


def outcome(text, column=""):
    """Gives the names, and the text of the problems."""
    entries = list(read_domain_list(text, "list.csv", column).entries)
    names = " ".join(entry.name for entry in entries if isinstance(entry, Target))
    return names, [entry.what for entry in entries if not isinstance(entry, Target)]


def job_of(tmp_path, data, **arguments):
    path = tmp_path / "list.csv"
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return read_job(Arguments({"domains": str(path), **arguments}, ARGUMENTS), "", None)


@pytest.mark.parametrize(
    ("header", "other", "taken"),
    [
        ("Company,Twitter,Website URL", "https://twitter.com/{}", '"Website URL"'),
        ("Name,Link,Website", "https://en.wikipedia.org/wiki/{}", '"Website"'),
        ("Name,Link,Website", "https://{}.wikipedia.org/wiki/A", '"Website"'),
        ("Name,URL,Auftritt", "https://en.wikipedia.org/wiki/{}", '"Auftritt"'),
        ("Firma,Profil,Auftritt", "linkedin.com/company/{}", '"Auftritt"'),
        ("Firma,Logo,Auftritt", "{}.png", '"Auftritt"'),
        (",Old domain,Domain", "{}.org", '"Domain"'),
        ("Name,Blog,Shop URL", "{}.org", '"Shop URL"'),
        ("", "https://twitter.com/{}", "3"),
    ],
)
def test_the_column_that_tells_the_rows_apart(header, other, taken):
    rows = [f"Acme,{other.format(x)},{x}.com" for x in ("aa", "bb", "cc")]
    text = "\n".join([header, *rows, f"Acme,{other.format('dd')},"])
    names, problems = outcome(text)
    assert (names, len(problems)) == ("aa.com bb.com cc.com", 1)
    assert read_domain_list(text, "").note == f"The names are taken from column {taken}."


def test_a_sorted_list_with_its_empty_cells_first():
    rows = [f"Acme,,twitter.com/a{n}" for n in range(1500)] + [f"B,b{n}.com," for n in range(30)]
    names, problems = outcome("\n".join(["Firma,Auftritt,Twitter", *rows]))
    assert (len(names.split()), len(problems)) == (30, 1500)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Domain,URL\na.com,https://www.a.com/x\nb.com,https://b.com/", "a.com b.com"),
        ("a.com,10.0.0.1\nb.com,10.0.0.2", "a.com b.com"),
        ("Host,Owner\nlaw.uni.edu,uni.edu\nart.uni.edu,uni.edu", "law.uni.edu art.uni.edu"),
        ("URL,Title\nhttps://a.com/1,One\nhttps://a.com/2,Two", "a.com a.com"),
        ("Host,Vendor\nwiki.intra,acme.com\nmail.intra,acme.com", "wiki.intra mail.intra"),
        ("Name,Web,Twitter URL\nA,a.com,twitter.com/a\nB,b.com,x.com/b", "a.com b.com"),
        ("Name,Email domain,Webseite\nA,x.com,a.com\nB,y.com,b.com", "a.com b.com"),
        ("Company.Name,Website\nAcme,a.com\nBeta,b.com", "a.com b.com"),
    ],
)
def test_columns_that_leave_no_doubt(text, names):
    assert outcome(text) == (names, [])


@pytest.mark.parametrize(
    ("text", "candidates", "column"),
    [
        ("Old site,New site\nx.com,a.com\ny.com,b.com", '"Old site" .* "New site"', "new SITE"),
        ("Acme,x.com,a.com\nBeta,y.com,b.com", r"2 \(such as x.com\) or 3", "3"),
        ("URL,Quelle\nde.wikipedia.org,a.com\nen.wikipedia.org,b.com", '"URL" .* "Quelle"', "2"),
    ],
)
def test_an_unclear_list_is_refused_until_a_column_is_named(tmp_path, text, candidates, column):
    with pytest.raises(BadInput, match=f"may be in column {candidates}.* column="):
        job_of(tmp_path, text)
    assert [each.name for each in job_of(tmp_path, text, column=column).targets] == [
        "a.com",
        "b.com",
    ]


def test_a_column_that_is_of_no_use(tmp_path):
    text = "Name,Site,Site\nAcme,a.com,b.com"
    with pytest.raises(BadInput, match=r'column=Web: .* only "Name", "Site", "Site"'):
        job_of(tmp_path, text, column="Web")
    with pytest.raises(BadInput, match="two columns of that name"):
        job_of(tmp_path, text, column="Site")
    with pytest.raises(BadInput, match="column=Name: that column has no host name"):
        job_of(tmp_path, text, column="Name")
    with pytest.raises(BadInput, match="only a list in a file"):
        read_job(Arguments({"domains": "a.com,b.com", "column": "1"}, ARGUMENTS), "", None)
    with pytest.raises(BadInput, match="give domains= too"):
        read_job(Arguments({"column": "1"}, ARGUMENTS), "", None)


@pytest.mark.parametrize(
    "text",
    [
        "a.com, b.com, c.com",
        "a.com, b.com, c.com\n# to do: one, more, new, website",
        "a.com b.com\nc.com",
        "a.com;b.com\nc.com",
        "a.com\tb.com\nc.com\t",
        "a.com|b.com|c.com",
        "https://a.com/ https://b.com/x\nhttps://c.com/",
        "https://a.com/x,https://b.com/y\nc.com",
        "Website URL\na.com b.com\nc.com",
        "domain\na.com,b.com\nc.com,",
        'Name,Website\nAcme,"a.com, b.com"\nBeta,c.com',
        'Name,Website\nAcme,"a.com\nb.com"\nBeta,c.com',
        "Name,Website\nAcme,a.com and b.com / c.com",
        "Name,Auftritt\nAcme,https://a.com/; https://b.com/ | c.com",
        "Name,Website\n#MeToo,a.com\n# a remark\n# 1 Plumbing,b.com\n# so, again\nC #1, c.com # x",
        "# Our list\n#Company,Website\nAcme,a.com\n#1 Plumbing,b.com\nBeta,c.com",
        "#,Website\n#1,a.com\n#2,b.com\n#x,c.com",
        "Rank,Shop\n#1,a.com\n#2,b.com\n#3,c.com",
        "Name,Website\nAcme,https://a.com/\uff0chttps://b.com/\u3001c.com",
        'Website,Screen\na.com,5"\nb.com,"big, very"\nc.com,7"',
        'Screen;Website\n5";a.com\n6;b.com\n7";c.com',
        'a.com,"5 inch\nb.com,6\nc.com,"7" or so',
    ],
)
def test_no_name_is_lost(text):
    assert outcome(text) == ("a.com b.com c.com", [])


@pytest.mark.parametrize(
    ("text", "reported"),
    [
        ("a.com\na.com, b..com", "b..com"),
        ("a.com\nmy site.com", "my site.com"),
        ("https://a.com/ but also b.com", "b.com"),
        ("Website,Name\na.com,b.com,Acme", "b.com"),
        ("Website,Name\na.com,Acme\n#b.com,Beta", "#b.com,Beta"),
        ("Name,Twitter,Website\nAcme,x.com/a,a.com\nBeta,x.com/b", "Beta,x.com/b"),
        ('Website,Note\na.com,"\nb.com,"', "b.com"),
        ("a.com,the shop\na.com:81,the blog\na.com:82,or b.com", "b.com"),
        ("a.com\nhttp://me:hunter2@b..com/", "http://b..com/"),
        ("a.com\nme:hunter2@b.com", "b.com"),
        ("a.com,news\n,site", ",site"),
        ("b..com,News\na.com,Blog", "b..com,News"),
        ("my site.com,homepage\na.com,blog", "my site.com,homepage"),
        ('"x", "a.com", "b.com"]', "b.com"),
    ],
)
def test_a_loss_is_reported(text, reported):
    names, problems = outcome(text)
    assert {name.partition(":")[0] for name in names.split()} == {"a.com"}
    assert [problem.partition(": ")[2] for problem in problems] == [reported]


@pytest.mark.parametrize("rows", [1, 3])
def test_an_empty_column_of_sites_is_not_replaced_by_twitter(rows):
    names, problems = outcome("Company,Website URL,Twitter" + "\nA,,https://twitter.com/a" * rows)
    assert (names, len(problems)) == ("", rows)


def test_a_login_in_another_column_is_not_kept():
    (target,) = read_domain_list("Site,Admin\na.com,https://me:hunter2@a.com/in", "").entries
    assert target.columns == (("admin", "https://a.com/in"),)


def test_however_a_list_is_typed_each_name_is_taken_or_reported():
    chance = random.Random(1)
    notes = ["", "shop", '5"', '"', '"a, b"', "#1", "it's", '"open']
    for _ in range(400):
        names = [f"site{number}.com" for number in range(chance.randint(1, 8))]
        delimiter = chance.choice(",;\t")
        has_header = chance.random() < 0.5
        lines = [delimiter.join(["Website", "Note"])] if has_header else []
        left = list(names)
        while left:
            some = [left.pop() for _ in range(min(len(left), chance.choice([1, 1, 1, 2, 3])))]
            cell = chance.choice([" ", " and ", "|", " / "]).join(some)
            lines.append(delimiter.join([cell, chance.choice(notes)]))
        taken, problems = outcome("\n".join(lines))
        assert all(name in f"{taken} {problems}" for name in names), lines


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return data.getvalue()


RANKING = b"1,a.com\r\n2,b.com\r\n"


@pytest.mark.parametrize(
    "data",
    [
        gzip.compress(RANKING, mtime=0),
        zipped({"top-1m.csv": RANKING}),
        zipped({"x/": "", "x/top.csv": RANKING, "__MACOSX/x/._top.csv": "\0", "README.txt": "hi"}),
    ],
    ids=["gz", "zip", "zip from a Mac"],
)
def test_a_packed_list_on_disk_or_at_a_url(tmp_path, data):
    expected = [Target("a.com", "", (("rank", "1"),)), Target("b.com", "", (("rank", "2"),))]
    assert list(job_of(tmp_path, data).targets) == expected
    assert list(read_domains("https://lists.example/top.zip", lambda url: data).entries) == expected


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (gzip.compress(RANKING)[:-12], "cannot be unpacked: it is cut short"),
        (zipped({"a.csv": RANKING})[:-30], "cannot be unpacked"),
        (zipped({"a.csv": RANKING, "b.csv": RANKING}), "holds 2 files, a.csv, b.csv"),
        (zipped({"[Content_Types].xml": "", "xl/workbook.xml": ""}), "save it as CSV"),
        (gzip.compress(RANKING * 100), "larger than the limit"),
        (zipped({"a.csv": RANKING * 100}), "larger than the limit"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0", "it is not text"),
    ],
    ids=range(7),
)
def test_a_file_that_cannot_be_read_whole_is_refused(tmp_path, monkeypatch, data, why):
    monkeypatch.setattr(domains, "MAX_LIST_BYTES", 1000)
    with pytest.raises(BadInput, match=why):
        job_of(tmp_path, data)


def test_a_census_says_which_column_it_took(web, census, tmp_path):
    web.add("a.com", page())
    path = tmp_path / "list.csv"
    path.write_text("Company,Website URL,Twitter\nA,a.com,twitter.com/a\nB,,twitter.com/b\n")
    run = census(domains=path)
    note = 'The names are taken from column "Website URL".'
    assert (run.status, run.outcomes, run.summary["notes"]) == (1, {"a.com": "ok"}, [note])
    assert note in run.stdout
