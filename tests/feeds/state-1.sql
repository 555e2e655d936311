PRAGMA application_id = 1465077062;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE copies (
        key TEXT PRIMARY KEY,
        story TEXT NOT NULL,
        version TEXT NOT NULL,
        revision INTEGER NOT NULL,
        date TEXT NOT NULL,
        received INTEGER NOT NULL,  -- this and the next are runs, which are named by their time
        seen INTEGER NOT NULL,
        origin TEXT NOT NULL,
        scope TEXT NOT NULL,
        guid TEXT NOT NULL,
        link TEXT NOT NULL
    ) WITHOUT ROWID;
INSERT INTO "copies" VALUES('0a5a601666aab64f','a47e1cd3bb2310bd','8c65d9ba6931f1ac',0,'',1798207320,1798207320,'b/1','406798bee4f45e59','a2548473922ddd3c','');
INSERT INTO "copies" VALUES('1dd67d82caaca631','346052afda438efb','12e7e47f3bf4f757',0,'',1798207320,1798207320,'b/1','406798bee4f45e59','','');
INSERT INTO "copies" VALUES('635a16510aebf511','6ece54ba81d2a09b','c3685fc372028226',0,'',1798207320,1798207320,'a/1','25b6d03b029b8d29','','');
INSERT INTO "copies" VALUES('b382fa8bba0e5823','1913748bba7dc9a2','56ddfbf6dc7d33ef',0,'',1798207320,1798207320,'b/1','406798bee4f45e59','','a3d3405055b4af7b');
INSERT INTO "copies" VALUES('d5f701790d5e604d','9d3eeb0adfb1e0b4','def42548d08b3b1d',0,'',1798207320,1798207320,'a/2','331d414b8abdc47a','8eba7fddfa15f905','');
CREATE TABLE facts (key TEXT PRIMARY KEY, json TEXT NOT NULL);
INSERT INTO "facts" VALUES('run','1798207320');
INSERT INTO "facts" VALUES('token','"69f376af"');
INSERT INTO "facts" VALUES('swept','1798207320');
CREATE TABLE feeds (
        name TEXT PRIMARY KEY,
        editions INTEGER NOT NULL,
        settled INTEGER NOT NULL  -- it is owed no copy that was last seen in this run or earlier
    );
INSERT INTO "feeds" VALUES('acme',1,1798207320);
CREATE TABLE marks (mark TEXT PRIMARY KEY, story TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "marks" VALUES('111e5cd03dcc02da','1913748bba7dc9a2');
INSERT INTO "marks" VALUES('38f704742dcb427a','1913748bba7dc9a2');
INSERT INTO "marks" VALUES('71a9d69266264aa8','346052afda438efb');
INSERT INTO "marks" VALUES('73a9ac8d7e83378e','a47e1cd3bb2310bd');
INSERT INTO "marks" VALUES('89ad76e9f8cf9ba3','9d3eeb0adfb1e0b4');
INSERT INTO "marks" VALUES('9b79cad88a711051','6ece54ba81d2a09b');
INSERT INTO "marks" VALUES('b891df94e63c9417','6ece54ba81d2a09b');
INSERT INTO "marks" VALUES('bde6dae37ea5f576','a47e1cd3bb2310bd');
INSERT INTO "marks" VALUES('e3bfc92dbc9f908b','9d3eeb0adfb1e0b4');
INSERT INTO "marks" VALUES('fdeee1485585d261','a47e1cd3bb2310bd');
CREATE TABLE sent (
        feed TEXT NOT NULL,
        story TEXT NOT NULL,
        revision INTEGER NOT NULL,
        version TEXT NOT NULL,
        PRIMARY KEY (feed, story)
    ) WITHOUT ROWID
    ;
INSERT INTO "sent" VALUES('acme','1913748bba7dc9a2',0,'56ddfbf6dc7d33ef');
INSERT INTO "sent" VALUES('acme','346052afda438efb',0,'12e7e47f3bf4f757');
INSERT INTO "sent" VALUES('acme','6ece54ba81d2a09b',0,'c3685fc372028226');
INSERT INTO "sent" VALUES('acme','9d3eeb0adfb1e0b4',0,'def42548d08b3b1d');
INSERT INTO "sent" VALUES('acme','a47e1cd3bb2310bd',0,'8c65d9ba6931f1ac');
CREATE TABLE texts (copy TEXT PRIMARY KEY, json TEXT NOT NULL);
INSERT INTO "texts" VALUES('635a16510aebf511','{"headline": "A", "body": "<p>x</p>", "guid": "", "link": "", "byline": "", "supplier": "", "language": "", "categories": [], "published": "", "updated": "", "embargo": ""}');
INSERT INTO "texts" VALUES('d5f701790d5e604d','{"headline": "B", "body": "<p>Text.</p>", "guid": "9", "link": "", "byline": "", "supplier": "", "language": "", "categories": [], "published": "", "updated": "", "embargo": ""}');
INSERT INTO "texts" VALUES('0a5a601666aab64f','{"headline": "C", "body": "<p>More on C.</p>", "guid": "urn:1", "link": "", "byline": "", "supplier": "Paper", "language": "", "categories": [], "published": "", "updated": "", "embargo": ""}');
INSERT INTO "texts" VALUES('b382fa8bba0e5823','{"headline": "D", "body": "<p>More on D.</p>", "guid": "", "link": "http://a.test/d", "byline": "", "supplier": "Paper", "language": "", "categories": [], "published": "", "updated": "", "embargo": ""}');
INSERT INTO "texts" VALUES('1dd67d82caaca631','{"headline": "E", "body": "<p>More on E.</p>", "guid": "", "link": "", "byline": "", "supplier": "Paper", "language": "", "categories": [], "published": "", "updated": "", "embargo": ""}');
CREATE INDEX copies_by_story ON copies (story);
COMMIT;
