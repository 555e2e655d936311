"""`webstudy links` on the source of a site: each link is judged as its generator would build it."""

import json
from contextlib import chdir, redirect_stderr, redirect_stdout
from io import StringIO

import pytest

from webstudy.studies.links.linting.generators.configuration import SettingLayers, parse_settings
from webstudy.studies.links.linting.linter import lint
from webstudy.studies.links.linting.options import read_options


def write(top, files):
    (top / ".git").mkdir(exist_ok=True)
    for name, content in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(content, encoding="utf-8")


def run(top, *targets, **options):
    stdout = StringIO()
    stderr = StringIO()
    with chdir(top), redirect_stdout(stdout), redirect_stderr(stderr):
        options = read_options(None, options.items(), targets)
        status = lint(targets, options, max_bytes=100_000, check_web=pytest.fail)
    return status, stdout.getvalue(), stderr.getvalue()


def judge(top, files, page, *, sound=(), broken=(), unverified=(), head=""):
    """Puts each link in a paragraph of `page`, and names only that file, as a commit hook does."""
    expected = dict.fromkeys(sound) | dict.fromkeys(broken, "broken")
    expected |= dict.fromkeys(unverified, "unverified")
    paragraphs = (x if x.startswith(("<", "!", "{{< figure")) else f"[a]({x})" for x in expected)
    write(top, files | {page: "\n\n".join(paragraphs).join((head, "\n"))})
    result = json.loads(run(top, page, format="json", offline="1")[1])
    assert result["references"] == len(expected)
    found = {problem["line"]: problem["severity"] for problem in result["problems"]}
    lines = range(head.count("\n") + 1, 1000, 2)
    assert {link: found.get(line) for link, line in zip(expected, lines, strict=False)} == expected


MKDOCS = {
    "mkdocs.yml": "site_name: !ENV NAME\nsite_url: https://a.test/tool/\nexclude_docs: draft.md\n"
    "plugins:\n- search\n- redirects: {redirect_maps: {old.md: guide.md}}\n",
    ".gitignore": "site*/\n*.html\ndocs/made/\n",
    "docs/guide.md": "# Café - au lait\n## Twice\n## Twice\n## Install {#setup}\ntext\n{: #para }\n"
    '\n!!! note "A"\n\n    ## Inside\n\n```\n::: not.code\n```\n',
    "docs/api.md": '::: tool.Client\n\n--8<-- "CHANGES.md"\n',
    "docs/part/README.md": "# Part\n",
    "docs/draft.md": "",
    "docs/logo.png": "",
    "CHANGES.md": "## Release one\n",
}


def test_mkdocs(tmp_path):
    sound = """guide.md#cafe-au-lait guide.md#twice_1 guide.md#setup guide.md#para guide.md#inside
        ../guide/#setup ../guide ../part/#part /tool/guide/ api.md#release-one ../old/ logo.png"""
    broken = """guide.md#café---au-lait guide.md#install guide.md#Setup guide.md#not.code gone.md
        guide/ ../gone/ ../guide/#gone api.md#gone draft.md site-map.png /tool/gone/ ../gone.md"""
    judge(
        tmp_path,
        MKDOCS,
        "docs/page.md",
        sound=[*sound.split(), '<img src="../logo.png">'],
        broken=[*broken.split(), '<img src="logo.png">', '<a href="guide.md">a</a>'],
        unverified=["api.md#tool.Client.get", "{{ a | url }}", "made/a.md", "/other/", "../../b/"],
    )


def test_mkdocs_without_directory_urls_and_with_a_plug_in_that_makes_pages(tmp_path):
    settings = "docs_dir: ../text\nuse_directory_urls: false\nplugins: [gen-files]\n"
    files = {"site/mkdocs.yml": settings, "text/guide.md": ""}
    broken = ["guide/", "gone.md", "![a](new/a.png)"]
    judge(tmp_path, files, "text/a.md", sound=["guide.html"], broken=broken, unverified=["b/c.md"])


def test_mdbook(tmp_path):
    files = {
        "book/book.toml": '[output.html.redirect]\n"/old.html" = "two.html"\n',
        "book/src/SUMMARY.md": "- [1](one.md)\n- [2](./two.md)\n- [3](part/README.md)\n",
        "book/src/two.md": "# `Vec<T>` -- more\n## B {#own}\n{{#include ../shared.md}}\n",
        "book/shared.md": "## Shared\n",
        "book/src/part/README.md": "",
        "book/src/unlisted.md": "",
    }
    judge(
        tmp_path,
        files,
        "book/src/one.md",
        sound=["two.html#vect--more", "two.md#own", "two.md#shared", "part/index.html", "old.html"],
        broken=[
            "gone.html",
            "two.html#b",
            "unlisted.md",
            "![a](gone.png)",
            "../gone.md",
            "part/README.md",
        ],
        unverified=["../std/index.html"],
    )


DOCUSAURUS = {
    "website/docusaurus.config.ts": """
        const base = process.env.PREVIEW ? '/' : '/tool/';  // it's a comment
        throw new Error('this file is never run');
        export default {
          baseUrl: base, i18n: {defaultLocale: 'en', locales: ['en', 'fr']},
          presets: [['classic', {docs: {path: join(__dirname, '../docs'), routeBasePath: 'd'}}]],
          themeConfig: {docs: {sidebar: {hideable: true}}},
        } satisfies Config;""",
    "docs/01-start/02-install.md": "import Part from './_part.mdx';\n\n## Set up {#own}\n",
    "docs/01-start/_part.mdx": "## From a part\n",
    "docs/01-start/start.md": "---\nid: begin\n---\n",
    "docs/api/api.mdx": "<Tabs>\n    ## Indented\n</Tabs>\n",
    "docs/moved.md": "---\nslug: /elsewhere\n---\n",
    "docs/a.png": "",
    "website/blog/2020-01-02-news.md": "",
    "website/src/pages/about.tsx": "",
    "website/static/img/b.png": "",
}


def test_docusaurus(tmp_path):
    sound = """01-start/02-install.md#own start/install#from-a-part /d/start/begin /d/api#indented
        /tool/d/elsewhere /blog/2020/01/02/news /about ![a](/img/b.png) ![a](a.png)
        ![a](@site/static/img/b.png) pathname:///img/b.png"""
    broken = """moved 01-start/02-install start/install#set-up /docs/api /gone gone.mdx
        ![a](/img/gone.png)"""
    judge(
        tmp_path,
        DOCUSAURUS,
        "docs/page.md",
        sound=[
            *sound.split(),
            "<img src={require('./a.png').default} />",
            '<Link to="api">a</Link>',
        ],
        broken=[*broken.split(), "<img src={useBaseUrl('img/gone.png')} />", '<Link to="/x" />'],
        unverified=["/d/category/start", "/about#team"],
    )


def test_docusaurus_with_versions_and_translations(tmp_path):
    files = DOCUSAURUS | {
        "website/versions.json": '["2.0", "1.0"]',
        "website/versioned_docs/version-2.0/two.md": "",
        "website/versioned_docs/version-1.0/one.md": "",
    }
    page = "website/i18n/fr/docusaurus-plugin-content-docs/current/page.md"
    sound = ["/d/two", "/d/1.0/one", "/d/next/api", "./moved.md", "elsewhere"]
    judge(tmp_path, files, page, sound=sound, broken=["/d/one", "/d/api", "./two.md"])


JEKYLL = {
    "_config.yml": "baseurl: /tool\npermalink: pretty\nexclude: [notes]\n"
    "collections: {docs: {output: true, permalink: '/manual/:path/'}}\n",
    "index.html": "---\n---\n<a href=\"{{ '/about/' | relative_url }}\">",
    "about.md": "---\nredirect_from: [/team/]\n---\n## Us\n{: #own}\n{% include more.html %}\n",
    "own.md": "---\npermalink: /mine.html\n---\n{% for x in y %}\n## v{{ x }}\n{% endfor %}\n",
    "_includes/more.html": '<p id="more"><a id="{{ include.id }}" href="{{ include.url }}">',
    "_docs/deep/guide.md": "---\n---\n",
    "_posts/2020-01-02-news.md": "---\ncategories: [a, b]\n---\n",
    "notes/a.md": "",
    "logo.png": "",
}


def test_jekyll(tmp_path):
    sound = [
        *(
            "about.md#own",
            "../about/#more",
            "/tool/mine",
            "/tool/team/",
            "/tool/manual/deep/guide/",
        ),
        *("{{ site.baseurl }}/a/b/2020/01/02/news/", "{% post_url 2020-01-02-news %}"),
        *("{% link _docs/deep/guide.md %}", '<img src="{{ "/logo.png" | relative_url }}">'),
    ]
    broken = [
        *("{% link gone.md %}", "{% link about.md %}#gone", "{% post_url 2020-01-02-gone %}"),
        *("{{site.baseurl}}/own/", "{{ '/gone/' | relative_url }}", "notes/a.md", "own.md#gone"),
    ]
    unverified = ["{{ page.next.url }}", "own.md#v2"]
    links = {"sound": sound, "broken": broken, "unverified": unverified}
    judge(tmp_path, JEKYLL, "page.md", head="---\n---\n", **links)


def test_hugo(tmp_path):
    files = {
        "site/config.toml": 'baseURL = "https://a.test/"\n[permalinks]\nposts = "/:year/:title/"\n'
        "[languages.en]\n[languages.fr]\n",
        "site/content/docs/_index.md": "",
        "site/content/docs/My Guide.md": "+++\naliases = ['/old']\n+++\n## Steps\n## B {#own}\n",
        "site/content/docs/My Guide.fr.md": "## Étapes\n",
        "site/content/docs/bundle/index.md": "---\nslug: pack\n---\n",
        "site/content/docs/bundle/a.png": "",
        "site/content/posts/a.md": "---\ntitle: Big news!\ndate: 2020-01-02\n---\n",
        "site/static/b.png": "",
    }
    sound = [
        *("../my-guide/#own", "/fr/docs/my-guide/#étapes", "/old/", "/docs/", "/2020/big-news/"),
        *('{{< ref "bundle" >}}', '{{% relref "/docs/_index.md" %}}', '{{< ref "a.md" >}}'),
        *("![a](../pack/a.png)", '{{< figure src="/b.png" >}}', "/docs/my-guide/#steps"),
    ]
    broken = [
        *('{{< ref "gone" >}}', '{{< relref "bundle#gone" >}}', "/docs/my-guide/#étapes"),
        *("/docs/gone/", "/fr/docs/pack/", '{{< figure src="/gone.png" >}}'),
    ]
    links = {"sound": sound, "broken": broken, "unverified": ["/tags/a/", "{{< param a >}}"]}
    judge(tmp_path, files, "site/content/docs/page.md", **links)


def test_a_readme_keeps_the_rules_of_github_beside_several_sites(tmp_path):
    readme = "[a](docs/guide.md#café---au-lait) [b](docs/guide.md#twice_1) [c](/about/)\n"
    write(tmp_path, JEKYLL | MKDOCS | {"README.md": readme, "docs/a.md": "[a](guide.md#twice_1)"})
    status, stdout, stderr = run(tmp_path, ".", offline="1")
    assert [line.split(": ")[:2] for line in stdout.splitlines()] == [
        ["README.md:1", "docs/guide.md#twice_1"],
        ["README.md:1", "/about/"],
    ]
    assert "only a build can check 1 unverified link" in stderr
    assert status == 1


def test_a_site_is_found_above_the_given_folder_without_a_repository(tmp_path):
    write(tmp_path, MKDOCS | {"docs/index.md": '<a href="guide/">a</a> [b](/tool/gide/)'})
    (tmp_path / ".git").rmdir()
    stdout = run(tmp_path / "docs", ".", offline="1")[1]
    assert stdout == "index.md:1: /tool/gide/: no such file\n"


def test_a_built_site_beside_its_source_is_checked_as_it_is(tmp_path):
    write(tmp_path, JEKYLL | {"_site/index.html": '<a href="{{ a }}"></a><a href="/about/"></a>'})
    assert len(run(tmp_path, "_site", offline="1")[1].splitlines()) == 2


@pytest.mark.parametrize("settings", ["a: [", "[" * 5000])
def test_a_configuration_that_cannot_be_read_is_named(tmp_path, settings):
    write(tmp_path, {"mkdocs.yml": settings, "docs/a.md": "[a](gone.md)"})
    status, _, stderr = run(tmp_path, "docs", offline="1")
    assert "mkdocs.yml cannot be read as MkDocs's configuration" in stderr
    assert status == 1


def test_yaml_runs_nothing_and_its_aliases_do_not_multiply():
    lines = (f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]" for n in range(1, 60))
    text = "\n".join(["a0: &a0 {b: !!python/object/apply:sys.exit c}", *lines])
    assert SettingLayers(parse_settings(text, ".yml")).texts(["**.b"]) == ["c"]


def test_hugo_with_a_file_for_each_language_and_a_redirect_for_a_whole_folder(tmp_path):
    files = {
        "config/_default/hugo.toml": "[uglyURLs]\npost = true\n[permalinks]\npost = '/:slug/'\n",
        "config/_default/languages.en.toml": 'contentDir = "content/en"',
        "config/_default/languages.de.toml": 'contentDir = "content/de"',
        "content/en/post/a.md": "---\nslug: news\n---\n",
        "static/_redirects": "/files/* /:splat\n/old/* /:splat\n",
        "static/files/a.pdf": "",
    }
    links = {"sound": ["/news.html"], "broken": ["/files/b.pdf"], "unverified": ["/old/a/"]}
    judge(tmp_path, files, "content/de/page.md", **links)


def test_jekyll_reads_links_that_commonmark_would_take_for_code_or_text(tmp_path):
    page = '---\n---\n<div>\n  {% if a %}\n    <a href="one">a</a>\n</div>\n\n[b](two words.md)\n'
    write(tmp_path, JEKYLL | {"page.md": page})
    lines = run(tmp_path, "page.md", offline="1")[1].splitlines()
    assert lines == ["page.md:5: one: no such file", "page.md:8: two words.md: no such file"]


@pytest.mark.parametrize("site", ["packages/site", "tools/website"])
def test_a_site_may_lie_two_folders_down(tmp_path, site):
    settings = "export default {presets: [['classic', {docs: {path: '../../docs'}}]]}"
    files = {f"{site}/docusaurus.config.ts": settings, "docs/a.md": "## Size [iOS]\n"}
    broken = ["/docs/gone", "a#gone"]
    judge(tmp_path, files, "docs/b.md", sound=["/docs/a"], broken=broken, unverified=["a#size"])


def test_a_version_without_a_folder_is_made_of_the_current_one(tmp_path):
    files = {
        "docusaurus.config.js": "",
        "versions.json": '["2.x", "1.x"]',
        "docs/new.md": "",
        "versioned_docs/version-1.x/old.md": "",
    }
    sound = ["/docs/new", "/docs/1.x/old"]
    judge(tmp_path, files, "blog/post.md", sound=sound, broken=["/docs/old", "/docs/1.x/new"])


def test_a_translation_may_name_an_untranslated_file_from_the_top(tmp_path):
    files = {"docusaurus.config.js": "x = {i18n: {locales: ['en', 'ko']}}", "docs/cli/a.md": ""}
    page = "i18n/ko/docusaurus-plugin-content-docs/current/b.md"
    judge(tmp_path, files, page, sound=["/cli/a.md"], broken=["/cli/gone.md"])


def test_a_page_outside_the_known_folders_has_its_files_checked_but_not_its_urls(tmp_path):
    files = {"docusaurus.config.js": "", "static/logo.png": "", "old/a.md": "## One {#first}\n"}
    judge(
        tmp_path,
        files,
        "old/page.md",
        head="---\ntitle: Old\n---\n",
        sound=["a.md#first", "![a](/logo.png)"],
        broken=["gone.md", "gone.zip", "a.md#gone", "#gone", "![a](/gone.png)"],
        unverified=["a", "/old/a"],
    )
    judge(tmp_path, files, "old/notes.md", broken=["a", "/old/a"])
    judge(tmp_path, files, "tests/goldens/a.md", broken=["gone.md"], unverified=["/old/a"])


def test_docusaurus_1(tmp_path):
    files = {
        "website/siteConfig.js": "const siteConfig = {baseUrl: '/', docsUrl: ''}",
        "website/blog/2020-01-02-news.md": "",
        "website/static/logo.png": "",
        "docs/api/file.md": "---\nid: calls\n---\n## One\n",
    }
    sound = ["api/file.md#one", "/api/calls#one", "api/calls.html", "/blog/2020/01/02/news"]
    broken = ["gone.md", "/api/gone", "/api/calls#gone", "![a](/gone.png)"]
    judge(tmp_path, files, "docs/page.md", sound=[*sound, "![a](/logo.png)"], broken=broken)


def test_mike_serves_other_versions(tmp_path):
    files = {"mkdocs.yml": "site_url: https://a.test\nextra: {version: {provider: mike}}\n"}
    judge(tmp_path, files, "docs/a.md", broken=["/gone/a/"], unverified=["/dev/a/", "/1.2/a/"])


@pytest.mark.parametrize(
    ("name", "text", "status"),
    [
        ("index.html", '<html><link rel="icon" href="%PUBLIC_URL%/a.ico">', 0),
        ("index.html", '<html><img src="/a.svg"><script src="/src/main.tsx"></script>', 0),
        ("app.css", '@import "tailwindcss";', 0),
        ("fixtures/a.html", '<a href="/blog/">a</a>', 0),
        ("index.html", '<html><img src="a%20b.svg"><script src="main.js"></script>', 1),
        ("app.css", '@import "gone.css";', 1),
    ],
)
def test_what_a_bundler_has_yet_to_process_needs_a_build(tmp_path, name, text, status):
    write(tmp_path, {"mkdocs.yml": "", "docs/index.md": "", f"example/{name}": text})
    assert run(tmp_path, ".", offline="1")[0] == status


def test_a_bare_url_that_is_not_valid_is_text_in_a_site(tmp_path):
    text = "http://localhost:1,http://localhost:2\n\n[a](http://localhost:x)\n"
    write(tmp_path, {"hugo.toml": "", "content/a.md": text})
    result = json.loads(run(tmp_path, ".", offline="1", format="json")[1])
    assert [problem["line"] for problem in result["problems"]] == [3]


def test_a_partial_is_found_although_its_underscore_is_escaped(tmp_path):
    files = {"docs/a.md": "import B from './\\_b.md';\n", "docs/_b.md": "## One\n"}
    files["docusaurus.config.js"] = ""
    judge(tmp_path, files, "docs/page.md", sound=["a.md#one"], broken=["a.md#gone"])


def test_hugo_with_a_mounted_file_and_a_leaf_bundle(tmp_path):
    mount = '[[module.mounts]]\nsource = "README.md"\ntarget = "content/docs/About.md"\n'
    files = {"hugo.toml": mount, "content/docs/other.md": "## One\n"}
    judge(
        tmp_path,
        files,
        "content/docs/bundle/index.md",
        sound=['{{< ref "./other#one" >}}', "other/"],
        broken=["gone/", "other/#gone", "/docs/gone/"],
        unverified=["../About.md", "/docs/about/"],
    )


def test_code_that_a_shortcode_includes_excuses_no_anchor(tmp_path):
    files = {"hugo.toml": "", "content/a.md": '{{< readfile file="a.yaml" code="true" >}}\n'}
    judge(tmp_path, files, "content/page.md", broken=["/a/#gone"])
