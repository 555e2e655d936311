<?xml version="1.0" encoding="UTF-8"?>
<nitf xmlns="http://iptc.org/std/NITF/2006-10-18/" baselang="en">
<head>
  <docdata>
    <doc-id id-string="2026-0301-17"/>
    <date.issue norm="20260301T091500Z"/>
  </docdata>
</head>
<body>
  <body.head>
    <hedline><hl1>Weather satellite reaches its orbit</hl1></hedline>
    <distributor>Example Wire</distributor>
  </body.head>
  <body.content>
    <p>The satellite unfolded its panels at noon, and is <em>in good health</em>.</p>
    <p>Its first pictures are expected within a week.</p>
  </body.content>
</body>
</nitf>
