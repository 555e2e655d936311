"""Has Chromium and `submit` each send the forms of a page, so that the requests can be compared."""

import re

from tests.madeup import processes
from webstudy.services import submit

# Each form goes to a frame, so that the page is loaded once for all of them.
_SEND = """([number, values]) => {
    const form = document.querySelectorAll("form")[number];
    const controls = [...document.querySelectorAll("button, input, select, textarea")]
        .filter(control => control.form === form);
    const isButton = control => ["submit", "image"].includes(control.type);
    let button = controls.find(isButton);
    for (const [name, value] of Object.entries(values)) {
        const wanted = [value].flat();
        const named = controls.filter(control => control.name === name);
        for (const control of named.filter(x => x.type !== "hidden" || named.length === 1)) {
            const isChosen = value === true || wanted.includes(control.value);
            if (isButton(control)) button = isChosen ? control : button;
            else if (["checkbox", "radio"].includes(control.type)) control.checked = isChosen;
            else if (!control.options) control.value = wanted.shift();
            else for (const x of control.options) x.selected = wanted.includes(x.value);
        }
    }
    if (!document.querySelector("iframe[name=sent]"))
        document.documentElement.insertAdjacentHTML("beforeend", "<iframe name=sent></iframe>");
    for (const [name, value] of [["target", "sent"], ["novalidate", ""]])
        Element.prototype.setAttribute.call(form, name, value);
    button?.removeAttribute("formtarget");
    HTMLFormElement.prototype.requestSubmit.call(form, button?.matches(":enabled") ? button : null);
}"""


def as_compared(hit):
    """What a request says, without a multipart boundary, which is the sender's choice."""
    kind, _, boundary = hit.headers.get("content-type", "").partition("; boundary=")
    body = re.sub(boundary.encode(), b"BOUNDARY", hit.body) if boundary else hit.body
    referrer = hit.headers.get("referer"), hit.headers.get("origin")
    return hit.method, hit.headers["host"], hit.path, kind, body, *referrer


def sent_by_chromium(tab, hits, number, values):
    """Sends a form of the page in the tab, and waits for one more of `hits`."""
    before = len(hits)
    tab.evaluate(_SEND, [number, values])
    processes.wait_until(lambda: tab.evaluate("1") and len(hits) > before, 10)
    return as_compared(hits[-1])


def sent_by_us(session, hits, form, values):
    session.run(submit(form, values))
    return as_compared(hits[-1])


def collector(hits):
    """A reply that notes its request. Its status keeps a browser on the page."""

    async def reply(hit, writer):
        hits.append(hit)
        writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")

    return reply
