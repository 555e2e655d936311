"""The JavaScript that we run in a page."""

# This runs before the page's own scripts. It watches for changes to the document and for short
# timers, which show that the page is still at work.
WATCH = """(() => {
  const timers = new Set(), set = setTimeout, clear = clearTimeout;
  let changed = true;
  new MutationObserver(() => { changed = true; })
    .observe(document, { childList: true, characterData: true, subtree: true });
  window.setTimeout = (work, delay, ...rest) => {
    const timer = set(work, delay, ...rest);
    if (!(delay > 3000)) {
      timers.add(timer);
      set(() => timers.delete(timer), delay);
    }
    return timer;
  };
  window.clearTimeout = timer => { timers.delete(timer); clear(timer); };
  Object.defineProperty(window, "__webstudyIsBusy", {
    value() {
      const busy = changed || timers.size > 0;
      changed = false;
      return busy;
    },
  });
  window.open = () => null;
  delete window.RTCPeerConnection;
  delete window.webkitRTCPeerConnection;
})()"""

GONE, BUSY, QUIET, BLANK = range(4)
STATE = f"""!location.protocol.startsWith("http") ? {GONE}
  : __webstudyIsBusy() || document.readyState != "complete" ? {BUSY}
  : document.body?.innerText.trim().length > 20 ? {QUIET} : {BLANK}"""

# This writes the document out as HTML, or gives null if that exceeds the limit. outerHTML will not
# do: it has no limit, lacks shadow trees, and has <noscript> markup that we would take for content.
SNAPSHOT = r"""(url, limit) => {
  const VOID = /^(area|base|br|col|embed|frame|hr|img|input|link|meta|param|source|track|wbr)$/;
  const UNSEEN = /^(iframe|noembed|noframes|noscript|script|template)$/;
  const escaped = text => text.replace(/[&<"]/g, sign => `&#${sign.charCodeAt(0)};`);
  // A form's fields hide its properties of the same name.
  const own = (type, name, node) => Reflect.get(type.prototype, name, node);
  const parts = [document.compatMode == "BackCompat" ? "" : "<!doctype html>"];
  const base = document.baseURI.split("#")[0];  // a router may have moved it
  if (base != url) parts.push(`<base href="${escaped(base)}">`);
  const waiting = [document.documentElement];
  let size = 0;
  while (waiting.length) {
    const node = waiting.pop();
    let part = typeof node == "string" ? node : node instanceof Text ? escaped(node.data) : "";
    if (node instanceof Element) {
      const tag = own(Element, "localName", node);
      part = `<${tag}`;
      for (const { name, value } of own(Element, "attributes", node))
        part += ` ${name}="${escaped(value)}"`;
      part += ">";
      if (!VOID.test(tag)) waiting.push(`</${tag}>`);
      if (tag == "style") {
        part += node.textContent.replaceAll("</", "<\\/");
      } else if (!UNSEEN.test(tag)) {
        const slotted = node instanceof HTMLSlotElement ? node.assignedNodes() : [];
        const host = own(Element, "shadowRoot", node) ?? node;
        const children = slotted.length ? slotted : own(Node, "childNodes", host);
        for (let at = children.length; at--; ) waiting.push(children[at]);
      }
    }
    if ((size += part.length) > limit) return null;
    parts.push(part);
  }
  return parts.join("");
}"""
