"""A cell never says what the page does not."""

import pytest

from webstudy.tables import read_tables


def text_of(cell):
    return read_tables(f"<!doctype html><table><tr><td>{cell}</td></table>")[0].grid[0][0]


AS_CHROMIUM_READS_THEM = {
    "<p>a</p><p>b</p>": "a b",
    "a<br>b": "a b",
    "a<ul><li>b<li>c</ul>d<hr>e": "a b c d e",
    "a<style>p {}</style><script>x</script><!-- y --><template>z</template>": "a",
    'a<span style="color: red; DISPLAY : None !important; display: block">b</span>c': "ac",
    'a<span style="display: none; display: inline /* ; display: none */">b</span>': "ab",
    'a<div hidden><p>b</div><i style="visibility:hidden">c</i>': "a",
    '<b style="visibility:hidden">0<i style="visibility:visible">7</i></b>': "7",
    '<span hidden style="display:inline">a</span>': "a",
    '<span style="--display:none">a</span><svg><title>icon</title></svg>': "a",
    "a<table><tr><td>b<td>c</table>d": "a b c d",
    "12<dialog>Really?</dialog><div popover>Tip</div>": "12",
    "12<dialog open>34</dialog>": "12 34",
    "14<details>x<summary>more</summary>note<summary>y</summary></details>": "14 more",
    "<details open><summary>more</summary>note</details>": "more note",
    "1<video>2</video><canvas>3</canvas><noscript>4</noscript><progress>5</progress>": "1",
    "1<object>2</object>": "12",
    "<b style='display:block'>12</b><b style='float:left'>34</b>5": "12 34 5",
    "<span style='display:inline-flex'><b>1</b><b>2</b></span>": "1 2",
    "<div style='display:inline'>1</div><div style='display:inline'>2</div>": "12",
}
# Here innerText differs from what is drawn, or has nothing.
AS_DRAWN = {
    **{text: text for text in ("5,5", "1.320,00", "01")},
    " a\n\t b&nbsp;&amp;&shy;c ": "a b &c",
    "10<sup>5</sup> 1,250<sup>3</sup> 101<sub>2</sub>": "10⁵ 1,250³ 101₂",
    "10<sup>&minus;<b>3</b></sup> Na<sup>+</sup> 2<sup>n-1</sup>": "10⁻³ Na⁺ 2ⁿ⁻¹",
    "1<sup>st</sup> 12<sup><a href=#a>[3]</a></sup> 5<sup>*</sup>": "1st 12[3] 5*",
    "10<sup>2.5</sup> 2<sup>2<sup>3</sup></sup> 7<sup>1a</sup>": "10^(2.5) 2^(2³) 7^(1a)",
    "$19<span style='vertical-align: super'>99</span>": "$19⁹⁹",
    "1<sup style='vertical-align: baseline'>2</sup>": "12",
    "<del>20</del><ins>15</ins>": "15",
    "<s>4</s><strike>5</strike><b style='text-decoration: line-through red'>6</b>30": "30",
    "<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>": "1/2",
    "3<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>": "3 1/2",
    "<math><mn>3</mn><mfrac><mrow><mi>a</mi><mo>+</mo><mn>1</mn></mrow><mn>2</mn></mfrac></math>": (
        "3 (a+1)/2"
    ),
    "<math><mn>2</mn><msqrt><mn>3</mn></msqrt><mi>x</mi></math>": "2√3 x",
    "<math><mroot><mn>8</mn><mn>3</mn></mroot></math>": "∛8",
    "<math><msubsup><mi>x</mi><mn>1</mn><mi>a</mi></msubsup><mphantom><mn>0</mn></mphantom>": (
        "x₁^(a)"
    ),
    "<math><mmultiscripts><mi>C</mi><mprescripts/><mn>6</mn><mn>14</mn></mmultiscripts>": "₆¹⁴C",
    "<math><mtable><mtr><mtd><mn>1</mn></mtd><mtd><mn>2</mn></mtd></mtr></mtable></math>": "1 2",
    "<b><i><math><semantics><mn>7</mn><annotation>7</annotation></semantics></math></i>"
    "<i aria-hidden=true>7</i></b>": "7",
    "<i hidden><math><mi>x</mi></math></i><img aria-hidden=true alt='{\\displaystyle x}'>": "x",
    "<select><option>a<option selected>b<option>c</select>": "b",
    "<select><option disabled>a<optgroup label=g><option label=b>c</select>": "b",
    "<select multiple><option selected>a<option>b<option selected>c</select>": "a, c",
    "1<input value=42 placeholder=x>2<input type=hidden value=3>4": "1 42 24",
    "<input type=password value=x><input type=number value=y><input type=radio value=z>": "",
    "<input type=checkbox checked value=on>": "☑",
    "<input type=checkbox checked> Tea": "Tea",
    "<img alt=yes>": "yes",
    "<img alt=3>5 <img alt=spacer width=1><img alt=dot role=presentation>": "3 5",
    "<img alt=France> France": "France",
    "<svg><title>yes</title><defs><text>x</text></defs></svg>": "yes",
    "<ruby>目<rp>(</rp><rt>め</rt><rp>)</rp></ruby>の": "目の",
    "<input type=radio>Yes <input type=radio checked>No": "☐ Yes ☑ No",
    "<sup><input type=radio><input type=radio></sup>12<b>34</b>56": "☐ ☐ 123456",
    "10<b style='vertical-align:top;font-size:70%'>5</b>": "10⁵",
    "<b style='vertical-align:top;font-size:.8em'>7</b>": "7",
    "<p style='margin-left:108pt;text-indent:-108pt'>a": "a",
    "<i style='color:transparent'>0</i><i style='font:0/0 a'>0</i>5": "5",
    "<div style='max-height:0;overflow:hidden'>99</div>5": "5",
    "<b style='display:inline-flex'><i>1</i><i>.50</i></b>": "1.50",
    "1<b style='display:-moz-inline-box;margin:initial'>2</b>": "12",
    "<b style='display:inline-block;width:50px'>12</b>34": "12 34",
    "<math><msqrt><mi>a</mi><mi>b</mi></msqrt></math> <math><msqrt><mn>2</mn></msqrt></math>3": (
        "√(ab) √2 3"
    ),
    "1<object data=a.svg>2</object>": "1",
    "1<span style='margin-left: .25em'>2</span><b style='padding: 4px 0'>3</b>": "1 23",
    "<i style='font-size:0'>9<b style='font-size:9px'>1</b></i><i style='opacity:0'>9</i>": "1",
    "<i style='position:absolute;left:-9999px'>009</i>9 <q>a</q>": "9 “a”",
}


@pytest.mark.parametrize(("cell", "text"), (AS_CHROMIUM_READS_THEM | AS_DRAWN).items())
def test_the_text_of_a_cell(cell, text):
    assert text_of(cell) == text


def test_chromium_reads_the_same(browser):
    tab = browser.new_page()
    tables = (f"<table><tr><td class=c>{cell}</table>" for cell in AS_CHROMIUM_READS_THEM)
    tab.set_content(f"<!doctype html>{''.join(tables)}")
    seen = [" ".join(text.split()) for text in tab.locator(".c").all_inner_texts()]
    assert seen == list(AS_CHROMIUM_READS_THEM.values())


def test_a_line_through_a_row_strikes_out_its_cells():
    (table,) = read_tables("<table><tr style='text-decoration:line-through'><td>1<tr><td>2")
    assert table.grid == [[""], ["2"]]


def test_markup_that_nests_deeply():
    assert text_of("<span>" * 500 + "a") == "a"
    assert text_of("<math>" + "<mrow>" * 400 + "<mn>1</mn>") == "1"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("これは日本の都道府県の人口の一覧です", "shift_jis"),
        ("Население городов России", "cp1251"),
        ("£5 ± 1", "cp1252"),
        ("© Linköping", "cp1252"),
        ("é", "utf-8"),
        ("日本", "iso2022_jp"),
    ],
)
def test_an_encoding_that_is_not_declared(text, encoding):
    (table,) = read_tables(f"<table><tr><td>{text}</table>".encode(encoding))
    assert table.grid == [[text]]


def test_a_heading_that_is_not_drawn_is_passed_over():
    shut = "<dialog><h2>Dialog</h2><table></table></dialog><noscript><h2>No</h2></noscript>"
    folded = "<details><summary><h3>Fold</h3></summary><h4>Inner</h4></details><table></table>"
    tables = read_tables(f"<h2>Real</h2>{shut}<table></table>{folded}")
    assert [table.heading for table in tables] == ["Dialog", "Real", "Fold"]
