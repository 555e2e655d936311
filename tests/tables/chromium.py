"""Asks Chromium which tables it exposes to screen readers as tables."""

NO_NETWORK = "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">"  # noqa: E501


def announced(browser, html):
    """For each table in document order: True, False, or None if it is not shown at all."""
    context = browser.new_context(offline=True, java_script_enabled=False)
    context.route("**/*", lambda route: route.abort())
    tab = context.new_page()
    tab.set_content(NO_NETWORK + html, wait_until="domcontentloaded")
    devtools = context.new_cdp_session(tab)
    nodes = devtools.send("Accessibility.getFullAXTree")["nodes"]
    roles = {
        node.get("backendDOMNodeId"): node["role"]["value"] for node in nodes if "role" in node
    }
    root = devtools.send("DOM.getDocument")["root"]["nodeId"]
    tables = devtools.send("DOM.querySelectorAll", {"nodeId": root, "selector": "table"})["nodeIds"]
    found = [devtools.send("DOM.describeNode", {"nodeId": table})["node"] for table in tables]
    context.close()
    return [
        role and role in ("table", "grid", "treegrid")
        for role in (roles.get(node["backendNodeId"]) for node in found)
    ]


def launch_options(program):
    quiet = [
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    return {"executable_path": program, "args": quiet}
