"""Tells the platform that made a page from the plug-ins and themes that name themselves beside it.

Each of them may write a `<meta name=generator>`, in any order, and many sites remove the
platform's own.
"""

import re
from collections.abc import Callable, Sequence

MAX_GENERATOR = 100

WORDPRESS_LINK = r"/wp-(?:includes|json|content/(?:themes|plugins|cache))/"
"""A pattern for the `<link>` URLs that only WordPress writes. Any page may link to its uploads."""

_AFTER_THE_PRODUCT = re.compile(
    r"[\s/:_-]+(?:v|ver|version)?[.:]?\s*\d|\s[-–—|]\s|\s*[(\[;,]", re.IGNORECASE
)
_PLATFORMS = """
    WordPress, ClassicPress, Drupal, Backdrop CMS, Joomla!, TYPO3, TYPO3 CMS, MediaWiki, DokuWiki,
    Ghost, Blogger, Movable Type, Textpattern, Plone, SPIP, Concrete CMS, concrete5, Craft CMS,
    Contao Open Source CMS, SilverStripe, Grav, GravCMS, Umbraco, DotNetNuke, Sitefinity, Odoo,
    Microsoft SharePoint, Moodle, Open Journal Systems, DSpace, Omeka, Discourse, vBulletin, phpBB,
    XenForo, Shopify, Magento, PrestaShop, Shopware, OpenCart, nopCommerce, Squarespace, Webflow,
    Wix.com Website Builder, Weebly, Framer, HubSpot, Hugo, Jekyll, Gatsby, Astro, Eleventy, Hexo,
    Next.js, Nuxt, Gridsome, Pelican, Zola, Docusaurus, VuePress, VitePress, MkDocs, Sphinx, Quarto
"""
_PLATFORM_RANKS = {name.strip().lower(): rank for rank, name in enumerate(_PLATFORMS.split(","))}
_EXTENSIONS_OF = {
    "WordPress": re.compile(
        r"wordpress(?!\w)|woocommerce|^(?:powered by )?(?:wp(?!s\b)|(?:elementor|divi|site kit"
        r"|redux|all in one seo|yoast|jetpack|performance.lab|easy digital downloads)\b)",
        re.IGNORECASE,
    ),
    "Joomla!": re.compile(r"\bjoomla\b", re.IGNORECASE),
    "Drupal": re.compile(r"\bdrupal\b", re.IGNORECASE),
}
_SAYS_PLATFORM = re.compile(r"\bcms\b|content management|site generator", re.IGNORECASE)
_SAYS_EXTENSION = re.compile(
    r"\b(?:plug-?ins?|add-?on|extension|module|theme|template|page builder|seo|cache|nitropack)\b"
    r"|slider",
    re.IGNORECASE,
)


def platform_of(generators: Sequence[str], has_wordpress_link: Callable[[], bool]) -> str:
    """Names the platform, without its version, from the contents of a page's generator tags.

    A well-known platform wins, then the one that a plug-in or the page's links give away. Failing
    those, it is the first product that does not call itself an extension. No tag gives no name.
    """
    texts = [" ".join(text.split()) for text in generators if text.strip()]
    if not texts:
        return ""
    known = [name for name in map(_product, texts) if name.lower() in _PLATFORM_RANKS]
    if known:
        return min(known, key=lambda name: _PLATFORM_RANKS[name.lower()])
    for platform, extensions in _EXTENSIONS_OF.items():
        if any(map(extensions.search, texts)):
            return platform
    if has_wordpress_link():
        return "WordPress"
    return _product(min(texts, key=_doubt))


def _product(text: str) -> str:
    return _AFTER_THE_PRODUCT.split(text[:MAX_GENERATOR])[0]


def _doubt(text: str) -> tuple[bool, bool]:
    """Sorts what calls itself a platform first, and what calls itself an extension last."""
    return bool(_SAYS_EXTENSION.search(text)), not _SAYS_PLATFORM.search(text)
