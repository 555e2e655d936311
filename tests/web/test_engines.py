"""Which engines the search form offers, and which of them are ticked."""

from webstudy.web.engines import EngineCatalogue, preselected


def options(environment, config=None, allows_private=False):
    return {
        option.name: option
        for option in EngineCatalogue(config, environment, allows_private).options()
    }


def test_public_engines_name_their_hosts_or_what_they_lack():
    found = options({})
    assert found["wikipedia"].hosts == ["en.wikipedia.org"]
    assert "BRAVE_API_KEY" in found["brave"].why_unusable
    assert {*found} - {*preselected([*found.values()])} == {"brave", "searxng"}


def test_with_an_engine_of_ones_own_no_public_one_is_ticked():
    environment = {"SEARXNG_URL": "http://me:secret@localhost:8888"}
    allowed, refused = options(environment, allows_private=True), options(environment)
    assert allowed["searxng"].hosts == ["localhost:8888"]
    assert preselected([*allowed.values()]) == ["searxng"]
    assert "--allow-private" in refused["searxng"].why_unusable
    assert preselected([*refused.values()]) == []


def test_a_key_in_a_host_name_is_not_shown(tmp_path):
    config = tmp_path / "engines.toml"
    config.write_text('[engines.ours]\nlike = "arxiv"\nurl = "https://${KEY}.ours.test/"')
    assert options({"KEY": "secret"}, config)["ours"].hosts == ["HIDDEN.ours.test"]
