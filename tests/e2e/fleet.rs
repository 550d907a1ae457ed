//! Datasets: our engine, DuckDB and a real Spark cluster give the same answers.

use crate::many::with_runs;
use crate::sandbox::{Running, Sandbox, wait_until};
use serde_json::Value;

const QUERIES: [&str; 3] = [
    "select commit, host, day, symbol, count(*) as n, sum(weight) as w from samples where event = 'cpu-clock' and symbol <> 'a''b\\\\' group by 1, 2, 3, 4 order by 1, 4",
    "select stack, sum(weight) as w from samples where symbol = 'half' and commit = 'a' group by stack",
    "select session, tag_name, duration / 2.0 > 0 as is_timed, exit_status from sessions order by session",
];

fn answer(sandbox: &Sandbox, flags: &str, query: &str) -> Value {
    sandbox.write("query", query);
    serde_json::from_str(&sandbox.ok(&format!(
        "SPARK_LOCAL_IP=127.0.0.1 rprof-shell sql --format json {flags} \"$(cat query)\" fleet"
    )))
    .unwrap()
}

fn with_dataset() -> Sandbox {
    let sandbox = with_runs();
    sandbox.ok("sed -i -E 's|\"host\": \"[^\"]*\"|\"host\": \"a b/c=d\"|' all/three/manifest.json");
    assert_eq!(
        sandbox.ok("rprof-shell export --dataset fleet all/one all/three"),
        "added 2 of 2 sessions to fleet"
    );
    assert_eq!(
        sandbox.ok("cp -r all/one all/copy; rprof-shell export --dataset fleet all; rm -r all/copy"),
        "added 1 of 4 sessions to fleet"
    );
    sandbox
}

#[test]
fn a_dataset_takes_each_session_once_and_reads_the_same_in_duckdb() {
    let sandbox = with_dataset();
    let top = |path: &str| sandbox.rows(&format!("rprof.sessions('{path}'):filter('commit = ?', 'a'):top()"));
    assert_eq!(top("fleet"), top("all"));
    // An export that died before its last file is finished by the next.
    let files = "find fleet -type f | sort | xargs cksum";
    let before = sandbox.ok(files);
    assert_has!(
        sandbox.ok("rm -r fleet/sessions/host=a%20b*; rprof-shell export --dataset fleet all"),
        "added 1 of 3"
    );
    assert_eq!(sandbox.ok(files).lines().count(), before.lines().count());

    sandbox.write(
        "duck.py",
        "import duckdb, json\nfor table in 'samples', 'sessions':\n    \
         duckdb.sql(f\"create view {table} as from read_parquet('fleet/{table}/*/*/*.parquet', hive_partitioning = true, union_by_name = true)\")\n\
         rows = duckdb.sql(open('query').read())\nprint(json.dumps([dict(zip(rows.columns, row)) for row in rows.fetchall()], default = str))",
    );
    for query in QUERIES {
        let ours = answer(&sandbox, "", query);
        assert_eq!(ours, serde_json::from_str::<Value>(&sandbox.ok("python3 duck.py")).unwrap(), "{query}");
    }
    assert_has!(
        answer(&sandbox, "", QUERIES[1]).to_string(),
        "\"main\",\"worker\",\"round_of_work\",\"half\"]"
    );
    assert_has!(sandbox.fails(1, "rprof-shell export --dataset all all/one"), "neither a dataset nor empty");
    assert_has!(sandbox.fails(1, "rprof-shell sql --spark local 'select 1' all"), "export --dataset");
    assert_has!(sandbox.fails(1, "python3 -m venv --without-pip bare; PYSPARK_PYTHON=bare/bin/python rprof-shell sql --spark local 'select 1' fleet"), "pip install pyspark");
}

/// A master and two workers on the loopback interface, and the master's URL.
fn cluster(sandbox: &Sandbox) -> (Vec<Running>, String) {
    let home = sandbox.ok("python3 -c 'import pyspark; print(pyspark.__path__[0])'");
    let start = |class: &str, log: &str| {
        let options = "-Xmx256m -XX:TieredStopAtLevel=1 -Dspark.master.rest.enabled=false";
        sandbox.start(&format!(
            "env SPARK_LOCAL_IP=127.0.0.1 SPARK_HOME={home} SPARK_SCALA_VERSION=2.13 java {options} -cp '{home}/jars/*' \
             org.apache.spark.deploy.{class} --host 127.0.0.1 --port 0 --webui-port 0 > {log} 2>&1"
        ))
    };
    let log = || std::fs::read_to_string(sandbox.path("master.log")).unwrap_or_default();
    let mut running = vec![start("master.Master", "master.log")];
    wait_until("the master listens", || log().contains("New state: ALIVE"));
    let url = sandbox.ok("grep -m1 -o 'spark://[0-9.:]*' master.log");
    for worker in ["one", "two"] {
        running.push(start(
            &format!("worker.Worker --cores 1 --memory 1g --work-dir {worker}"),
            &format!("{worker}.log {url}"),
        ));
    }
    wait_until("both workers have joined", || log().matches("Registering worker").count() == 2);
    (running, url)
}

#[test]
fn a_spark_cluster_gives_the_same_answers() {
    let sandbox = with_dataset();
    let (_cluster, master) = cluster(&sandbox);
    for query in &QUERIES[..2] {
        assert_eq!(
            answer(&sandbox, &format!("--spark {master}"), query),
            answer(&sandbox, "", query),
            "{query}"
        );
    }
    sandbox.write("top.lua", "rprof.sessions('fleet', {spark = arg[1]}):filter('commit in (?, ?)', 'a', \"' or true --\"):top():print('csv')");
    assert_eq!(
        sandbox.ok(&format!("SPARK_LOCAL_IP=127.0.0.1 rprof-shell top.lua {master}")),
        sandbox.ok("rprof-shell top.lua")
    );
    assert_eq!(sandbox.ok("ls -d one/app-* two/app-* | cut -d/ -f1 | uniq | xargs"), "one two");
    assert_has!(
        sandbox.fails(
            1,
            &format!(
                "SPARK_LOCAL_IP=127.0.0.1 rprof-shell sql --spark {master} 'select wieght from frames' fleet"
            )
        ),
        "`wieght`"
    );
}
