# SPDX-License-Identifier: BSD-2-Clause
"""The cases. What each expects follows from what it plants, and never from what explain said."""
from dataclasses import dataclass, replace

from load import (Actor, cpu_quota, disk_neighbour, neighbour, once, paging_out, reconnecting, repeat,
                  slow_reader, slow_sender, steady, stop_signal)
from score import CPU_WAIT, Planted


@dataclass
class Case:
    name: str  # its server's, a dash, and its own
    summary: str
    actors: list[Actor]
    planted: tuple[Planted, ...] = ()
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    all_slow: bool = False  # so the answer is where a typical request's time goes
    held_out: bool = False  # no rule was tuned on it
    options: tuple[str, ...] = ()  # of the tracer
    needs_cgroup: bool = False

    @property
    def server(self) -> str:
        return self.name.split("-")[0]


def cause(how: str, *names: str) -> tuple[Planted, ...]:
    return (Planted(how, names),)


# A request's own time, or that of the requests behind it.
COMPUTES = r"^on CPU|^stuck: \w+, on_cpu|^(waiting in the socket|ready).* behind (?!.*ordinary)(?!.*which w)"
LOCK = r"^waiting (on|for) [^,]*lock|which w\w+ waiting (on|for) [^,]*lock|^stuck: lock"
DISK = r"(^|which w\w+ )waiting for (I/O|[^,]*disk)"
TIMER = r"(^|which w\w+ )(sleeping|waiting (on|for) a timer)"
UPSTREAM = r"(^|which w\w+ )waiting for an upstream|^stuck: \w+, upstream"
COLLECTION = r"\bgc\b|garbage"
STOPPED = "stopped|SIGSTOP"
SINCE = "period: From"
THROTTLED = "throttled|quota"
# A task that waits for a timer of its event loop, which the kernel knows nothing of.
SUSPENDED = f"^suspended|{TIMER}"
SENDER = "^waiting for a slow sender"
LARGE_REPLY = COMPUTES + "|^waiting for (a slow reader|the network)"
STARVED = cause(CPU_WAIT, "transcode")

GET = steady("GET key:{n}")
KEYS = repeat("KEYS secret*")
SCRIPT = repeat("EVAL\tlocal n = 0 for i = 1, 1500000 do n = n + i end return 1\t0")
REDIS = [
    Case("redis-healthy-get", "GET", GET),
    Case("redis-healthy-mix", "GET, SET, INCR", steady("GET key:{n}", "SET key:{n} 1", "INCR visits")),
    Case("redis-healthy-busy", "GET, as fast as three clients can", steady("GET key:{n}", pause=0)),
    Case("redis-keys", "`KEYS` over 200,000 keys", GET + KEYS, cause(COMPUTES, r"\bKEYS\b")),
    Case("redis-lua", "a Lua script that loops", GET + SCRIPT, cause(COMPUTES, r"\bEVAL\b")),
    Case("redis-two", "`KEYS` and that script", GET + KEYS + SCRIPT,
         cause(COMPUTES, r"\bKEYS\b") + cause(COMPUTES, r"\bEVAL\b")),
    Case("redis-small", "`BITCOUNT` of 2 MB, under 1 ms", GET + repeat("BITCOUNT bits", pause=0.03),
         cause(COMPUTES, "BITCOUNT"), before=("SETBIT bits 16000000 1",)),
    Case("redis-big-value", "`GET` of 16 MB among small ones", GET + repeat("GET blob"),
         cause(COMPUTES + "|^waiting for a slow reader", "GET", r"bytes_out|\d MiB|\d MB"),
         before=("SETRANGE blob 16000000 x",), after=("DEL blob",)),
    Case("redis-fsync", "`appendfsync always`", GET + repeat("SET visits 1", pause=0.02),
         cause(DISK, "fdatasync|fsync|appendonly"),
         before=("CONFIG SET appendfsync always appendonly yes",), after=("CONFIG SET appendonly no",)),
    Case("redis-stopped", "SIGSTOP for 0.6 s", GET + stop_signal(1, 0.6), cause(STOPPED)),
    Case("redis-keys-crowded", "`KEYS`, beside a noisy neighbour", GET + KEYS + neighbour(1),
         cause(COMPUTES, r"\bKEYS\b")),
    Case("redis-stuck", "SIGSTOP, until the end", GET + stop_signal(2, 1.6), cause(STOPPED)),
    Case("redis-starved", "two spinning processes for each CPU", GET + neighbour(2), STARVED),
    Case("redis-sleep", "`DEBUG SLEEP` of 5 ms", GET + repeat("DEBUG SLEEP 0.005"), cause(TIMER, "DEBUG"),
         held_out=True),
    Case("redis-healthy-pipelines", "pipelines of ten", steady("GET key:{n}\n" * 10)),
    Case("redis-healthy-queue", "GET, and two workers that wait in `BLPOP`",
         GET + repeat("BLPOP jobs 1", pause=0.001, times=2)),
    Case("redis-pipeline", "pipelines of 3,000 among single requests", GET + repeat("INCR visits\n" * 3000),
         cause(COMPUTES, "pipeline|INCR")),
    Case("redis-slow-sender", "a client sends its value slowly",
         GET + slow_sender("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$4\r\n", "ab", "cd\r\n"), cause(SENDER, "SET")),
    Case("redis-quota", "a cgroup's quota of 5% of a CPU", steady("GET key:{n}", pause=0.0005) + cpu_quota(5),
         cause(THROTTLED), needs_cgroup=True),
    Case("redis-expiry", "300,000 keys expire at once", GET, cause(COMPUTES, "expire"),
         before=("EVAL\tlocal at = redis.call('TIME')[1] + 4 "
                 "for i = 1, 300000 do redis.call('SET', i, 1, 'EXAT', at) end return 1\t0",)),
    Case("redis-healthy-many", "GET from 30 clients", repeat("GET key:{n}", pause=0.04, times=30)),
    Case("redis-flush", "one `FLUSHALL` of 200,000 keys", GET + once("FLUSHALL", at=1.5),
         cause(COMPUTES, "FLUSHALL"), held_out=True),
    Case("redis-overload", "30 clients keep it busy with scripts of 100 µs",
         repeat("EVAL\tlocal n = 0 for i = 1, 20000 do n = n + i end return 1\t0", pause=0, times=30),
         cause("^waiting in the socket|^ready", "ordinary"), all_slow=True, held_out=True),
    Case("redis-fork", "`BGSAVE` forks 1 GB, once", GET + once("BGSAVE", at=2),
         cause(COMPUTES, "fork"), before=("FLUSHALL", "DEBUG POPULATE 1000 large 1000000")),
]

BY_ID = steady("select email from orders where id = {n}")
BY_EMAIL = "select id from orders where email = '{n}'"
SCAN = "SeqScan|SeqNext|heap_getnext|heapgettup|ExecScan"
DEBIT = "update accounts set balance = balance - 1 where id = 1"
AUDIT = "update accounts set balance = 0 where id < 3"
POSTGRESQL = [
    Case("postgresql-healthy-select", "selects by key", BY_ID),
    Case("postgresql-healthy-update", "updates that do not collide",
         [actor for n in (1, 2, 3)
          for actor in repeat(f"update accounts set balance = {{n}} where id = {n}", pause=0.004)]),
    Case("postgresql-healthy-light", "a few selects",
         steady("select email from orders where id = {n}", pause=0.05)),
    Case("postgresql-no-index", "a query with no index", BY_ID + repeat(BY_EMAIL),
         cause(COMPUTES, "where email", SCAN)),
    Case("postgresql-sleep", "`pg_sleep`", BY_ID + repeat("select pg_sleep(0.03)"), cause(TIMER, "pg_sleep")),
    Case("postgresql-row-lock", "a row lock, whose holder runs a long query",
         BY_ID + repeat(DEBIT, pause=0.02, times=2)
         + repeat(f"{AUDIT}; select count(*) from orders a join orders b using (email)"),
         cause(LOCK, "balance - ", r"balance = \S+ where id <") + cause(COMPUTES, "join orders")),
    Case("postgresql-idle-holder", "a row lock, whose holder is idle in its transaction",
         BY_ID + repeat(DEBIT, pause=0.02, times=2) + repeat("begin", AUDIT, 0.08, "commit"),
         cause(LOCK, "balance - ", "idle|where id <")),
    Case("postgresql-fsync", "commits wait for a disk that a neighbour keeps busy",
         BY_ID + repeat("insert into events values ('{n}')", pause=0.01) + disk_neighbour(),
         cause(DISK, "fsync|fdatasync|pg_wal|XLogFlush")),
    Case("postgresql-two", "no index, and a table lock",
         BY_ID + repeat(BY_EMAIL, pause=0.1) + repeat("select count(*) from accounts", pause=0.01)
         + repeat("begin", "lock table accounts", 0.03, "commit", pause=0.25),
         cause(COMPUTES, "where email") + cause(LOCK, "from accounts")),
    Case("postgresql-shift", "an index is dropped in mid-run",
         steady(BY_EMAIL, pause=0.02) + once("drop index by_email", at=1.5), cause(COMPUTES, SCAN, SINCE),
         before=("create index by_email on orders (email)",)),
    Case("postgresql-all-slow", "no query has an index", repeat(BY_EMAIL, pause=0.01),
         cause(COMPUTES, SCAN), all_slow=True),
    Case("postgresql-two-queries", "a sort and a scan, of like length",
         BY_ID + repeat(BY_EMAIL, pause=0.1)
         + repeat("select id from orders order by -id limit 5", pause=0.1),
         cause(COMPUTES, "where email") + cause(COMPUTES, "order by")),
    Case("postgresql-advisory", "an advisory lock, whose holder sleeps",
         BY_ID + repeat("select pg_advisory_xact_lock_shared(7)", pause=0.02, times=2)
         + repeat("select pg_advisory_xact_lock(7), pg_sleep(0.04)"),
         cause(LOCK, "lock_shared", "pg_sleep") + cause(TIMER, "pg_sleep"), held_out=True),
    Case("postgresql-scan-crowded", "a query with no index, beside a noisy neighbour",
         BY_ID + repeat(BY_EMAIL) + neighbour(2), cause(COMPUTES, "where email", SCAN), held_out=True),
    Case("postgresql-large-result", "a query returns 150,000 rows", BY_ID + repeat("table orders"),
         cause(LARGE_REPLY, "table orders")),
    Case("postgresql-checkpoint", "`CHECKPOINT`, again and again",
         BY_ID + repeat("insert into events values ('{n}')", "checkpoint"),
         cause(f"checkpointer|{DISK}", "checkpoint")),
    Case("postgresql-spill", "a sort spills to temporary files",
         BY_ID + repeat("set work_mem = 64", "select id from orders order by email offset 149999"),
         cause(f"{COMPUTES}|{DISK}", "order by email"), held_out=True),
    Case("postgresql-healthy-connect", "each client connects anew for ten selects",
         reconnecting(*["select email from orders where id = {n}", 0.004] * 10, pause=0.02) * 3),
    Case("postgresql-hot-row", "six clients hold one row for 2 ms each",
         repeat(f"{DEBIT}; select pg_sleep(0.002)", pause=0.002, times=6),
         cause(LOCK, "balance - ") + cause(TIMER, "pg_sleep"), all_slow=True),
    Case("postgresql-parallel", "a query with no index runs on a parallel worker",
         BY_ID + repeat("set force_parallel_mode = on", BY_EMAIL),
         cause(f"{COMPUTES}|another thread", "where email"), held_out=True),
    Case("postgresql-pile-up", "from before the attach, selects queue behind an `ALTER TABLE` that waits",
         once("begin", "select 1 from accounts", 60, "commit")
         + once(0.03, "alter table accounts alter balance set default 0")
         + once(0.06, "select count(*) from accounts") * 3, cause(LOCK, "LockRelationOid|relation")),
    Case("postgresql-stuck", "updates are stuck behind an open transaction",
         BY_ID + once("begin", AUDIT, 60, "commit", at=0.3) + once(DEBIT, at=1) * 3,
         cause(LOCK, "balance - ", "idle|where id <")),
]


def without_probes(name: str) -> Case:
    """As on a build that has none, where the sockets give the queries."""
    case = next(case for case in POSTGRESQL if case.name == f"postgresql-{name}")
    return replace(case, name=f"postgresql-plain-{name}", summary=f"{case.summary}; no probes",
                   options=("--profile", "none"), held_out=False)


POSTGRESQL += [without_probes(name) for name in (
    "healthy-update", "sleep", "row-lock", "fsync", "two", "advisory", "checkpoint", "pile-up", "stuck")]

ORDER = steady("select email from shop.orders where id = {n}")
RENAME = "update shop.orders set email = '{n}' where id = 1"
MARIADB = [
    Case("mariadb-healthy-select", "selects by key", ORDER),
    Case("mariadb-healthy-range", "selects by key, and of ten rows",
         ORDER + repeat("select * from shop.orders where id > {n} limit 10", pause=0.01)),
    Case("mariadb-no-index", "a query with no index",
         ORDER + repeat("select id from shop.orders where email = 'x{n}'"), cause(COMPUTES, "where email")),
    Case("mariadb-row-lock", "a row lock, whose holder is idle in its transaction",
         ORDER + repeat(RENAME, pause=0.05)
         + repeat("begin", "select * from shop.orders where id = 1 for update", 0.08, "commit"),
         cause(LOCK, "update shop.orders")),
    Case("mariadb-sleep", "`SLEEP()`", ORDER + repeat("select sleep(0.03)"), cause(TIMER, "select sleep")),
    Case("mariadb-fsync", "commits wait for a disk that a neighbour keeps busy",
         ORDER + repeat(RENAME, pause=0.01) + disk_neighbour(), cause(DISK, "update shop|sync|logfile"),
         held_out=True),
    Case("mariadb-healthy-transactions", "each select is in a transaction",
         steady("begin", "select email from shop.orders where id = {n}", "commit")),
    Case("mariadb-sort", "a query sorts the table",
         ORDER + repeat("select id from shop.orders order by email desc limit 1"),
         cause(COMPUTES, "order by"), held_out=True),
    Case("mariadb-alter", "one `ALTER TABLE` copies a table that is being updated",
         ORDER + repeat(RENAME, pause=0.02) + once("alter table shop.orders force, algorithm = copy", at=1),
         cause(f"{LOCK}|{COMPUTES}|{DISK}", "alter table"), held_out=True),
    Case("mariadb-stuck-row", "updates are stuck behind an open transaction",
         ORDER + once("begin", "select * from shop.orders where id = 1 for update", 60, "commit", at=0.3)
         + once(RENAME, at=1) * 2, cause(LOCK, "update shop.orders", "for update")),
    Case("mariadb-stuck", "all are stuck behind `LOCK TABLES`",
         ORDER + once("lock tables shop.orders write", 60, "unlock tables", at=1.5),
         cause(LOCK, "select email")),
]

PAGE = steady("/index.html")
NGINX = [
    Case("nginx-healthy-static", "a small file", PAGE),
    Case("nginx-healthy-proxy", "a quick upstream", steady("/api/price")),
    Case("nginx-healthy-busy", "a small file, as fast as three clients can", steady("/index.html", pause=0)),
    Case("nginx-gzip", "gzip at level 9", PAGE + repeat("/large.html"),
         cause(COMPUTES, "large.html", "deflate|gzip")),
    Case("nginx-upstream", "one route of the upstream takes 40 ms",
         steady("/api/price") + repeat("/api/stock"), cause(UPSTREAM, "stock")),
    Case("nginx-slow-reader", "a client reads 8 MB slowly", PAGE + slow_reader("/video.bin"),
         cause("^waiting for a slow reader", "video.bin")),
    Case("nginx-all-slow", "every call to the upstream takes 40 ms", steady("/api/stock"),
         cause(UPSTREAM, "stock"), all_slow=True),
    Case("nginx-two", "gzip, and a slow upstream",
         PAGE + repeat("/large.html", pause=0.3) + repeat("/api/stock"),
         cause(COMPUTES, "deflate|gzip") + cause(UPSTREAM, "stock"), held_out=True),
    Case("nginx-slow-sender", "a client uploads slowly",
         PAGE + slow_sender("POST /api/photo HTTP/1.1\r\nHost: a\r\nContent-Length: 4\r\n\r\n", "ab", "cd"),
         cause(SENDER, "photo")),
    Case("nginx-large-reply", "a file of 8 MB among small ones", PAGE + repeat("/video.bin"),
         cause(LARGE_REPLY, "video.bin")),
    Case("nginx-healthy-connect", "a connection for each request",
         reconnecting("/index.html", pause=0.004) * 3),
    Case("nginx-hang", "one request hangs on an upstream", PAGE + once("/api/hang", at=0.5),
         cause(UPSTREAM, "hang")),
    Case("nginx-upstream-crowded", "a slow route of the upstream, beside a noisy neighbour",
         steady("/api/price") + repeat("/api/stock") + neighbour(2), cause(UPSTREAM, "stock"), held_out=True),
    Case("nginx-limit", "`limit_rate` holds one route back", PAGE + repeat("/limited/video.bin", pause=0.01),
         cause(f"{SUSPENDED}|^stuck: \\w+, waiting", "limited")),
    Case("nginx-starved", "eight spinning processes for each CPU, from mid-run",
         steady("/index.html", pause=0.001) + neighbour(8, at=1), STARVED),
]

TLS = [
    Case("tls-healthy", "a small file", PAGE),
    Case("tls-healthy-inside", "the same, with `--tls`", PAGE, options=("--tls",)),
    Case("tls-handshakes", "a client connects anew for each request",
         PAGE + reconnecting("/index.html", pause=0.05), cause(COMPUTES, "handshake")),
    Case("tls-gzip", "gzip at level 9, with `--tls`", PAGE + repeat("/large.html"),
         cause(COMPUTES, "large.html", "deflate|gzip"), options=("--tls",)),
    Case("tls-upstream", "one route of the upstream takes 40 ms", PAGE + repeat("/api/stock"),
         cause(UPSTREAM, "stock")),
]

CACHED = steady("get key")
MEMCACHED = [
    Case("memcached-healthy", "get and set", steady("get key", "set key 100", "get other:{n}")),
    Case("memcached-many-keys", "a `get` of 5,000 keys", CACHED + repeat("get" + " key" * 5000),
         cause(LARGE_REPLY, "get", r"bytes_(in|out)|\d [KM]iB")),
    Case("memcached-large-value", "a `set` of 8 MB", CACHED + repeat("set blob 8000000"),
         cause(f"{COMPUTES}|{SENDER}", r"\bset\b")),
    Case("memcached-stopped", "SIGSTOP for 0.3 s", CACHED + stop_signal(1, 0.3), cause(STOPPED)),
]

USER = steady("/users/{n}")
LIGHT = steady("/users/{n}", pause=0.04)
FLASK = [
    Case("flask-healthy", "one route", USER),
    Case("flask-healthy-light", "a few requests", LIGHT),
    Case("flask-regex", "a regular expression backtracks", USER + repeat("/search"),
         cause(COMPUTES, "/search", "check_title")),
    Case("flask-gc", "full collections of a large heap", USER + repeat("/tidy"), cause(COLLECTION)),
    Case("flask-two", "that expression, and a slow upstream", USER + repeat("/search") + repeat("/checkout"),
         cause(COMPUTES, "check_title") + cause(UPSTREAM, "stock")),
    Case("flask-few-workers", "six clients for two workers that sleep",
         repeat("/retry", pause=0.002, times=6), cause("^waiting in the socket") + cause(TIMER, "back_off"),
         all_slow=True),
    Case("flask-majority", "two requests in three sleep", steady("/retry", "/retry", "/users/{n}", pause=0.1),
         cause(TIMER, "back_off")),
    Case("flask-many-calls", "a handler calls a quick upstream 30 times", USER + repeat("/cart"),
         cause(f"{UPSTREAM}|{COMPUTES}", "/cart|/price")),
    Case("flask-slow-sender", "slow clients hold both workers",
         USER + slow_sender("GET /users/1 HTTP/1.0\r\n", "Host: a\r\n", "\r\n") * 2,
         cause(r"(^|which w\w+ )waiting for (a slow sender|the network)"), held_out=True),
    Case("flask-file-lock", "a file lock that all need, whose holder sleeps",
         steady("/append/0") + repeat("/append/30"),
         cause(LOCK, "append_to_ledger") + cause(TIMER, "append_to_ledger"), held_out=True),
    Case("flask-no-answer", "a datagram that never comes, as from a name server", USER + repeat("/resolve"),
         cause(r"(^|which w\w+ )waiting for (the network|I/O)|timing out", "resolve_name"), held_out=True),
    Case("flask-stuck", "both workers hang on an upstream", USER + once("/pay", at=1) * 2,
         cause(UPSTREAM, "/pay|/hang")),
    Case("gthread-healthy", "one route", USER),
    Case("gthread-healthy-light", "a few requests", LIGHT),
    Case("gthread-gil", "one thread computes, and holds the GIL", USER + repeat("/sales", pause=0.3),
         cause(r"\bGIL\b", "add_up_sales")),
    Case("gthread-hang", "one request hangs on an upstream, among healthy ones",
         USER + once("/pay", at=0.5), cause(UPSTREAM, "/pay|/hang")),
    Case("gthread-sleep", "a handler sleeps for 20 ms", USER + repeat("/retry"), cause(TIMER, "back_off")),
    Case("gthread-pool", "a pool of one connection, and a slow upstream",
         steady("/pooled/none") + repeat("/pooled/stock"),
         cause(LOCK, "borrow_connection") + cause(UPSTREAM, "stock"), held_out=True),
    Case("gthread-lock", "a lock's holder calls a slow upstream", steady("/rate") + repeat("/refresh"),
         cause(LOCK, "refresh") + cause(UPSTREAM, "stock")),
]

ASYNCIO = [
    Case("asyncio-healthy", "one route", USER),
    Case("asyncio-blocking", "`time.sleep` in a handler", USER + repeat("/retry"), cause(TIMER, "back_off")),
    Case("asyncio-json", "a handler blocks the event loop", USER + repeat("/orders"),
         cause(COMPUTES, "/orders", "dump_orders")),
    Case("asyncio-await", "a handler awaits a timer", USER + repeat("/later"), cause(SUSPENDED, "/later")),
    Case("asyncio-upstream", "a handler awaits a slow upstream", USER + repeat("/checkout"),
         cause(UPSTREAM, "stock")),
    Case("asyncio-page-faults", "a handler touches 16 MB of new memory", USER + repeat("/scan"),
         cause(COMPUTES, "fill_buffer", "page faults")),
    Case("asyncio-paged-out", "a mapped file's pages are reclaimed",
         USER + repeat("/find") + paging_out("index"), cause(DISK, "look_up", "fault")),
    Case("asyncio-two", "`time.sleep` in one handler, and JSON in another",
         USER + repeat("/retry", pause=0.3) + repeat("/orders"),
         cause(TIMER, "back_off") + cause(COMPUTES, "dump_orders"), held_out=True),
    Case("asyncio-subprocess", "a handler waits for a child process", USER + repeat("/convert"),
         cause("child|process", "convert")),
]

RUBY = [
    Case("ruby-healthy", "one route", USER),
    Case("ruby-compute", "one thread computes, and holds the interpreter's lock", USER + repeat("/sales"),
         cause(COMPUTES + "|GVL|GIL|" + LOCK, "/sales")),
    Case("ruby-gc", "full collections of a large heap", USER + repeat("/tidy"), cause(COLLECTION)),
    Case("ruby-sleep", "a handler sleeps for 20 ms", USER + repeat("/retry"), cause(TIMER, "/retry")),
    Case("ruby-mutex", "a mutex that all need, whose holder sleeps", USER + repeat("/reload"),
         cause(LOCK, "/reload") + cause(TIMER, "/reload")),
]

NODE = [
    Case("node-healthy", "one route", USER),
    Case("node-healthy-light", "a few requests", LIGHT),
    Case("node-loop", "a handler blocks the event loop", USER + repeat("/report"),
         cause(COMPUTES, "/report", "checksum")),
    Case("node-timer", "a timer blocks the event loop", USER, cause(COMPUTES, "expireSessions"),
         before=("/start-timer",), after=("/stop-timer",)),
    Case("node-fsync", "`fsyncSync` in a handler", USER + repeat("/save", pause=0.05),
         cause(DISK, "fsync|journal")),
    Case("node-rare", "one request stalls the loop, once", USER + once("/reindex", at=1.5),
         cause(COMPUTES, "/reindex", "checksum")),
    Case("node-shift", "slow logins begin in mid-run", USER + repeat("/login", pause=0.03, at=1.5),
         cause(COMPUTES, "/login", SINCE)),
    Case("node-timer-crowded", "that timer, beside a noisy neighbour", USER + neighbour(1),
         cause(COMPUTES, "expireSessions"), before=("/start-timer",), after=("/stop-timer",), held_out=True),
    Case("node-large-reply", "a handler builds 600 kB of JSON", USER + repeat("/export"),
         cause(LARGE_REPLY, "/export")),
    Case("node-pool", "`pbkdf2` on the thread pool", USER + repeat("/hash"), cause(COMPUTES, "pbkdf2")),
    Case("node-quota", "a handler computes, under a quota of 10% of a CPU",
         USER + repeat("/report") + cpu_quota(10), cause(THROTTLED) + cause(COMPUTES, "checksum"),
         needs_cgroup=True),
    Case("node-pool-full", "eight clients for the four threads of the pool",
         USER + repeat("/hash", pause=0.1, times=8), cause(COMPUTES, "pbkdf2"), held_out=True),
    Case("node-child", "`execFileSync` in a handler", USER + repeat("/convert"),
         cause("child|process|fork", "/convert")),
    Case("node-regex", "a regular expression backtracks", USER + repeat("/search"),
         cause(COMPUTES, "/search"), held_out=True),
    Case("node-two", "`pbkdf2Sync`, and a slow upstream", USER + repeat("/login") + repeat("/checkout"),
         cause(COMPUTES, "/login", "pbkdf2") + cause(UPSTREAM, "stock")),
]

GO = [
    Case("go-healthy", "one route", USER),
    Case("go-healthy-upstream", "a quick upstream", steady("/rate")),
    Case("go-small", "a handler computes for about 1 ms", USER + repeat("/icon", pause=0.03),
         cause(COMPUTES, "/icon", "resizeImage")),
    Case("go-mutex", "a writer holds a mutex that all need", USER + repeat("/reload"),
         cause(LOCK + "|" + COMPUTES, "reloadPrices")),
    Case("go-shift", "the upstream slows by 10 ms in mid-run",
         steady("/rate") + once("/delay-rate/10", at=1.5), cause(UPSTREAM, "/rate", SINCE),
         after=("/delay-rate/0",)),
    Case("go-hot-crowded", "a handler computes, beside a noisy neighbour",
         USER + repeat("/photo") + neighbour(1), cause(COMPUTES, "resizeImage")),
    Case("go-stopped", "SIGSTOP for 0.3 s", USER + stop_signal(1, 0.3), cause(STOPPED), held_out=True),
    Case("go-sleep", "a handler sleeps for 20 ms", USER + repeat("/retry"), cause(SUSPENDED, "/retry")),
    Case("go-upstream", "one route calls a slow upstream", USER + repeat("/checkout"),
         cause(UPSTREAM, "stock")),
    Case("go-quota", "a cgroup's quota of 20% of a CPU", steady("/icon") + cpu_quota(20), cause(THROTTLED),
         needs_cgroup=True),
    Case("go-healthy-busy", "one route, as fast as three clients can", steady("/users/{n}", pause=0)),
    Case("go-shift-crowded", "the upstream slows by 10 ms in mid-run, beside a noisy neighbour",
         steady("/rate") + once("/delay-rate/10", at=1.5) + neighbour(1), cause(UPSTREAM, "/rate"),
         after=("/delay-rate/0",), held_out=True),
    Case("go-fsync", "a handler syncs a file on a disk that a neighbour keeps busy",
         USER + repeat("/save", pause=0.03) + disk_neighbour(), cause(DISK, "saveOrder|journal|/save")),
    Case("go-hang", "one request hangs on an upstream", USER + once("/hang", at=0.5), cause(UPSTREAM, "hang"),
         held_out=True),
    Case("go-starved", "four spinning processes for each CPU", steady("/icon") + neighbour(4), STARVED),
]

JAVA = [
    Case("java-healthy", "one route", USER),
    Case("java-healthy-light", "a few requests", LIGHT),
    Case("java-monitor", "one route holds a monitor that all need", USER + repeat("/reload"),
         cause(LOCK, "reloadPrices")),
    Case("java-gc", "full collections", USER + repeat("/tidy", pause=0.3), cause(COLLECTION)),
    Case("java-small-pool", "slow requests fill a pool of four threads",
         USER + repeat("/mail", pause=0.03, times=6), cause("^(waiting in the socket|ready)", "/mail")),
    Case("java-two", "that monitor, and full collections",
         USER + repeat("/reload", pause=0.25) + repeat("/tidy", pause=0.4),
         cause(LOCK, "reloadPrices") + cause(COLLECTION)),
    Case("java-quota", "that monitor, under a quota of 20% of a CPU",
         USER + repeat("/reload") + cpu_quota(20), cause(THROTTLED) + cause(LOCK, "reloadPrices"),
         needs_cgroup=True, held_out=True),
    Case("java-future", "a handler waits for another pool's work", USER + repeat("/invoice"),
         cause(f"{LOCK}|{COMPUTES}", "renderInvoice"), held_out=True),
    Case("java-allocation", "a handler allocates much", USER + repeat("/history"),
         cause(f"{COMPUTES}|{COLLECTION}", f"loadHistory|{COLLECTION}"), held_out=True),
    Case("java-rare-gc", "one full collection", USER + once("/tidy", at=1.5), cause(COLLECTION)),
    Case("java-stuck", "all are stuck behind a monitor's sleeping holder", USER + once("/migrate", at=1),
         cause(LOCK, "readPrice") + cause("^stuck", "migrate")),
]

CASES = REDIS + MEMCACHED + POSTGRESQL + MARIADB + NGINX + TLS + FLASK + ASYNCIO + RUBY + NODE + GO + JAVA
# Each server first takes these for a while, so that caches fill and code is compiled.
WARM_UP = {"redis": GET, "memcached": steady("set key 100"), "postgresql": BY_ID, "mariadb": ORDER,
           "nginx": steady("/api/price", pause=0), "tls": steady("/api/price", pause=0)}
WARM_UP_OTHERS = steady("/users/{n}", pause=0)
