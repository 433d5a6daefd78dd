// The HTML report as its readers use it. Each test runs in Chromium and in Firefox.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import axe from "axe-core";
import { inEachBrowser } from "./browsers.js";
import { awkward, fleetReports, hostile, large, longCluster, report, withAttic, withTiller, workspace, write } from "./repositories.js";

const { root, earlier, now: fleet } = fleetReports();
const tiller = withTiller();
const reports = {
  fleet,
  verify: report("verify", root, "verify"),
  plan: report("plan", root, "plan"),
  charts: report("charts", root, "charts", "check"),
  attic: report("attic", withAttic(), "inspect"),
  tiller: report("tiller", tiller.root, "inspect", "--from", tiller.dump),
  awkward: report("awkward", awkward(), "inspect", "--show-values"),
  empty: report("empty", write("empty", {}), "inspect"),
};
const long = report("large", large(2000), "inspect");
const elsewhere = join(
  write("elsewhere", { "other.html": '<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">' }),
  "other.html",
);

// namesIn returns the releases of a report's JSON that a function chooses.
const namesIn = ({ json }, chosen) =>
  json.releases
    .filter(chosen)
    .map((release) => `${release.namespace}/${release.name}`)
    .sort();
const inCluster = (name) => (release) => release.clusters.includes(name);
const titleOf = ({ json }, id) => json.rules.find((rule) => rule.id === id).title;
const row = "#releases .row > summary";
const openRow = "#releases .row[open]";

function holds(text, ...parts) {
  for (const part of parts) assert.ok(text.includes(part), `no "${part}" in: ${text}`);
}

function lacks(text, ...parts) {
  for (const part of parts) assert.ok(!text.includes(part), `"${part}" is in: ${text}`);
}

async function lists(tab, names) {
  assert.deepEqual((await tab.releases()).sort(), names);
}

inEachBrowser((test) => {
  test("the address holds the view, for a reload and for a link", async (tab) => {
    await tab.open(fleet.page);
    await tab.choose("cluster", "staging");
    await tab.page.type("#search", "shop/web");
    await tab.click(row, "shop/web");
    const hash = await tab.hash();
    holds(hash, "cluster=staging", "search=shop/web", "open=shop/web@envs/staging");
    for (const again of [() => tab.page.reload(), () => tab.open(fleet.page, { hash })]) {
      await again();
      assert.deepEqual([await tab.value("#cluster"), await tab.value("#search")], ["staging", "shop/web"]);
      await lists(tab, ["shop/web"]);
      holds(await tab.text(openRow), "envs/staging", "apiVersion");
    }
    assert.ok(await tab.isInSight(openRow));
  });

  test("a link opens one of the releases that share a name, also in another report", async (tab) => {
    for (const { page } of [fleet, earlier]) {
      await tab.open(page, { hash: "#open=shop/web@envs/sandbox" });
      assert.equal((await tab.texts(openRow)).length, 1);
      holds(await tab.text(`${openRow} > summary`), "shop/web", "envs/sandbox");
      assert.ok(await tab.isInSight(openRow));
    }
    await tab.open(fleet.page, { hash: "#cluster=gone&open=shop/web@envs/gone&state=%E0%A4%A" });
    holds(await tab.text("main"), "shop/web@envs/gone, which is not listed here", "Cluster: gone", "No release matches.");
  });

  test("Back and Forward step through the views, and a search is one step", async (tab) => {
    await tab.open(fleet.page);
    await tab.choose("cluster", "production");
    await tab.page.type("#search", "grafana");
    await tab.click(row, "grafana");
    await tab.travel(-1);
    assert.deepEqual(await tab.texts(openRow), []);
    await lists(tab, ["monitoring/grafana"]);
    await tab.travel(-1);
    assert.equal(await tab.value("#search"), "");
    await lists(tab, namesIn(fleet, inCluster("production")));
    await tab.travel(-1);
    assert.equal(await tab.value("#cluster"), "");
    await lists(
      tab,
      namesIn(fleet, () => true),
    );
    await tab.travel(3);
    holds(await tab.text(openRow), "monitoring/grafana");
  });

  test("the boxes and the list agree after a visit to another page", async (tab) => {
    await tab.open(fleet.page);
    await tab.choose("cluster", "staging");
    await tab.page.goto(String(pathToFileURL(elsewhere)));
    await tab.page.evaluate(() => history.back());
    await tab.page.waitForSelector("select#cluster");
    await tab.settle();
    assert.equal(await tab.value("#cluster"), "staging");
    await lists(tab, namesIn(fleet, inCluster("staging")));
  });

  for (const width of [390, 1280]) {
    test(`a chosen filter is shown whole at ${width} px`, async (tab) => {
      await tab.open(fleet.page, { width });
      await tab.choose("cluster", longCluster);
      await tab.choose("rule", "reaches-several-clusters");
      assert.deepEqual(await tab.texts(".chosen .value"), [longCluster, "reaches-several-clusters"]);
      const cut = await tab.page.$$eval(".chosen .value, .chip", (nodes) =>
        nodes
          .filter((node) => {
            const text = document.createRange();
            text.selectNodeContents(node);
            const [inner, outer] = [text, node.closest(".facet, .chip")].map((part) => part.getBoundingClientRect());
            return inner.right > Math.min(outer.right, innerWidth) || inner.bottom > outer.bottom;
          })
          .map((node) => node.textContent),
      );
      assert.deepEqual(cut, []);
    });

    test(`nothing covers the focus on the way back with Shift+Tab at ${width} px`, async (tab) => {
      await tab.open(long.page, { width, hash: "#search=app-19&all=namespace&at=releases" });
      await tab.page.keyboard.down("Shift");
      const covered = [];
      for (let i = 0; i < 30; i++) {
        await tab.page.keyboard.press("Tab");
        covered.push(
          await tab.page.evaluate(() => {
            const { left, top, width, height } = document.activeElement.getClientRects()[0];
            return (
              !document.activeElement.contains(document.elementFromPoint(left + width / 2, top + height / 2)) &&
              document.activeElement.outerHTML
            );
          }),
        );
      }
      await tab.page.keyboard.up("Shift");
      assert.deepEqual(covered.filter(Boolean), []);
      holds(await tab.text(":focus"), "team-");
    });

    test(`no page is wider than the window at ${width} px`, async (tab) => {
      for (const [name, { page }] of Object.entries(reports)) {
        await tab.open(page, { width });
        await tab.openAll("details");
        const beyond = await tab.page.evaluate(
          () => [...document.querySelectorAll("main *")].filter((node) => node.getBoundingClientRect().right > innerWidth).length,
        );
        assert.equal(beyond, 0, name);
      }
    });
  }

  test("rows and tiles add to the filter, and list as many releases as they count", async (tab) => {
    await tab.open(fleet.page);
    await tab.click(".counts a", "production");
    await tab.click(".counts a", "payments");
    const chosen = (release) => inCluster("production")(release) && release.namespace === "payments";
    await lists(tab, namesIn(fleet, chosen));
    assert.ok(await tab.isInSight("#releases h2"));
    assert.equal(await tab.text(".tile.blocked b"), "1");
    await tab.click(".tile.blocked");
    await lists(tab, ["payments/ledger"]);
    assert.deepEqual(await tab.texts("#chips .chip"), ["State: blocked", "Cluster: production", "Namespace: payments"]);
    await tab.click("#chips .chip", "Cluster");
    await lists(tab, ["payments/ledger", "payments/ledger"]);
    await tab.click("#clear");
    await lists(
      tab,
      namesIn(fleet, () => true),
    );
  });

  test("the decisions come first and stand open, with the gravest warnings", async (tab) => {
    await tab.open(fleet.page);
    assert.deepEqual(
      (await tab.texts("section h2")).slice(0, 3).map((text) => text.replace(/ \d+$/, "")),
      ["Decisions", "Do first", "Then"],
    );
    assert.deepEqual(
      await tab.texts("#decisions h3"),
      fleet.json.decisions.map(({ question }) => question.replaceAll("`", "")),
    );
    holds(await tab.text("#decisions"), "Likely answer:", "migrate ");
    holds(await tab.text("#decisions"), "an early merge can uninstall releases");
    assert.ok(await tab.isInSight("#decisions h3"));
    await tab.click("#contents a", "Changed files");
    assert.ok(await tab.isInSight("#files h2"));
  });

  test("the search and the filters also choose among the findings", async (tab) => {
    const grave = titleOf(fleet, "merge-uninstalls");
    for (const hash of ["#search=early+merge", "#cluster=production", "#rule=merge-uninstalls"]) {
      await tab.open(fleet.page, { hash });
      holds(await tab.text("#sections"), grave);
    }
    lacks(await tab.text("#sections"), titleOf(fleet, "unknown-field"));
    for (const hash of ["#search=timout", "#cluster=staging", "#rule=unknown-field"]) {
      await tab.open(fleet.page, { hash });
      holds(await tab.text("#sections"), titleOf(fleet, "unknown-field"));
      lacks(await tab.text("#sections"), grave);
    }
  });

  test("every finding of the JSON is on the page", async (tab) => {
    for (const { page, json } of [fleet, reports.verify]) {
      await tab.open(page);
      await tab.openAll("section:not(#releases) details");
      holds(await tab.text("#sections"), ...[...json.findings, ...json.accepted].map((finding) => finding.message));
    }
  });

  test("the summary names the source, the progress and the releases that need a look", async (tab) => {
    await tab.open(fleet.page);
    holds(await tab.text("header"), "shop-config", fleet.json.repository.commit.slice(0, 7));
    holds(
      await tab.text("#summary"),
      "Progress since commit",
      `blocked (was ${earlier.json.summary.blocked})`,
      "need no look of their own",
    );
    await tab.click(".looks a");
    await lists(tab, ["payments/gateway", "payments/gateway"]);
  });

  test("an open release has all the files that change for it, and what other rules say of it", async (tab) => {
    await tab.open(fleet.page, { hash: "#open=shop/web@envs/production" });
    const text = await tab.text(openRow);
    holds(text, "base/shop/web.yaml", "+apiVersion: helm.toolkit.fluxcd.io/v2", "Other files that change for it");
    holds(text, "flux-sources.yaml", "+kind: HelmRepository", "kustomization.yaml", "the change reaches");
    lacks(text, "hunter2", "name: grafana", "name: basket");
    await tab.click(`${openRow} [href*="merge-uninstalls"]`);
    assert.ok(await tab.isInSight(".item", "an early merge can uninstall releases"));
  });

  test("a finding leads to its release", async (tab) => {
    await tab.open(fleet.page, { hash: "#open=rule:unknown-field" });
    await tab.click(".places a", "payments/gateway in envs/staging");
    holds(await tab.text(openRow), "payments/gateway", "envs/staging", "timout");
    assert.ok(await tab.isInSight(openRow));
  });

  test("an accepted finding shows its reason, by itself and in its release", async (tab) => {
    await tab.open(fleet.page, { hash: "#open=shop/search@envs/staging" });
    await tab.click("#accepted summary");
    for (const place of ["#accepted", openRow]) holds(await tab.text(place), "shards", "Reason: nothing has read this field since 2020");
  });

  test("Tiller's releases are listed once, follow the filter, and do not give away the dump's folder", async (tab) => {
    await tab.open(reports.tiller.page);
    await tab.openAll("details");
    const text = await tab.text("main");
    assert.equal(text.split("office/wiki").length - 1, 1);
    holds(text, "Helm releases with no manifest 3", "3 more with no manifest", "records.yaml", "migrate storage convert");
    lacks(readFileSync(reports.tiller.page, "utf8"), workspace, "private-folder");
    await tab.choose("namespace", "office");
    assert.deepEqual(await tab.texts("#stored tbody th"), ["office/forum", "office/wiki"]);
    await tab.page.type("#search", "wiki");
    assert.deepEqual(await tab.texts("#stored tbody th"), ["office/wiki"]);
  });

  test("columns are headed by words", async (tab) => {
    await tab.open(fleet.page, { width: 390 });
    assert.deepEqual((await tab.texts(".counts thead th")).slice(0, 5), ["Cluster", "ready", "to check", "blocked", "already on Flux v2"]);
  });

  test("the title of a first step lists its releases", async (tab) => {
    await tab.open(fleet.page, { hash: "#cluster=staging" });
    await tab.click("#first h3 a", titleOf(fleet, "zero-timeout"));
    await lists(tab, ["payments/gateway"]);
    assert.ok(await tab.isInSight("#releases h2"));
  });

  test("a print names its filter, and opens what is blocked", async (tab) => {
    await tab.open(fleet.page, { hash: "#cluster=staging&search=payments" });
    const paper = await tab.print();
    holds(
      paper,
      "Cluster: staging",
      "Search: “payments”",
      `2 of ${fleet.json.releases.length} releases`,
      "Defined at base/payments/ledger.yaml",
    );
    lacks(paper, "shop/web", "Switch theme");
    await tab.settle();
    assert.deepEqual(await tab.texts(openRow), []);
    assert.equal(await tab.hash(), "#cluster=staging&search=payments");
  });

  test("a long report draws on demand, and prints whole", async (tab) => {
    await tab.open(long.page, { hash: "#open=team-9/app-1959@team-9.yaml" });
    assert.equal((await tab.releases()).length, 201);
    holds(await tab.text(openRow), "team-9-app-1959");
    lacks(await tab.text(openRow), "app-1909");
    await tab.page.type("#search", "app-1");
    await tab.page.type("#search", "999");
    await lists(tab, ["team-49/app-1999"]);
    await tab.open(long.page, { hash: "#search=team-1" });
    const names = namesIn(long, (release) => release.namespace.startsWith("team-1"));
    holds(await tab.print(), ...names);
    assert.equal((await tab.releases()).length, 200);
    await tab.click("#releases .more");
    await lists(tab, names);
    assert.equal(await tab.text(":focus > b"), (await tab.releases())[200]);
  });

  test("the keyboard alone finds and opens a release", async (tab) => {
    await tab.open(fleet.page);
    await tab.press("Tab");
    assert.equal(await tab.text(":focus"), "Skip to the releases");
    await tab.press("/");
    await tab.page.keyboard.type("gateway");
    for (const key of ["Enter", "Tab", "Tab", "ArrowDown", "Enter"]) await tab.press(key);
    holds(await tab.text(openRow), "payments/gateway", "envs/staging");
  });

  test("a verify report counts outcomes", async (tab) => {
    await tab.open(reports.verify.page);
    holds(await tab.text("header"), "Flux v2 migration check");
    await tab.click(".tile", "not converted");
    await lists(tab, ["payments/ledger", "payments/ledger"]);
    await tab.click(".tile", "no difference found");
    await tab.click(row, "shop/web");
    holds(await tab.text(openRow), "settings compared only", "Not rendered");
  });

  test("a plan has its waves, and the filter chooses one cluster's", async (tab) => {
    await tab.open(reports.plan.page);
    assert.equal((await tab.texts("#waves li")).length, reports.plan.json.plan.waves.length);
    holds(await tab.text("#sections"), "Which target?", "the target", "What must each cluster have?", "flux install");
    await tab.choose("cluster", "staging");
    const waves = (await tab.texts("#waves li")).filter(Boolean);
    assert.equal(waves.length, 1);
    holds(waves[0], "staging");
  });

  test("a check of charts lists them, and the search chooses among them", async (tab) => {
    await tab.open(reports.charts.page);
    assert.equal((await tab.texts("#charts li")).length, reports.charts.json.charts.length);
    await tab.page.type("#search", "grafana");
    holds(await tab.text("#charts"), "app 1.0.0", "https://charts.example.com");
    await tab.page.type("#search", "!");
    assert.deepEqual(await tab.texts("#charts li"), []);
  });

  test("a finding outside the clusters is not put down to a release of the same name", async (tab) => {
    await tab.open(reports.attic.page);
    await tab.openAll("details");
    holds(await tab.text("#outside"), "Values come from a URL", "attic/web.yaml");
    lacks(await tab.text(openRow), "attic", "blocker");
    await tab.choose("cluster", "production");
    assert.deepEqual(await tab.texts("#outside"), []);
  });

  test("an empty report says so, and offers nothing to filter", async (tab) => {
    await tab.open(reports.empty.page);
    holds(await tab.text("header"), "No Helm releases found.");
    assert.deepEqual(await tab.texts("section, input, select, .tile"), []);
  });

  test("text from manifests stays text, also in the address", async (tab) => {
    await tab.open(reports.awkward.page);
    await tab.choose("cluster", hostile);
    await tab.click(row, hostile);
    await tab.click(row, "shop/web");
    await tab.page.reload();
    holds(await tab.text(openRow), `shop/${hostile}`, "<b>`a`.yaml", "</script><script>alert(1)</script>");
    assert.deepEqual(await tab.texts("#chips .chip"), [`Cluster: ${hostile}`]);
    assert.equal(await tab.page.$$eval("script, img", (nodes) => nodes.length), 2);
  });

  test("axe finds no barrier, in either theme", async (tab) => {
    const views = [
      [fleet, "#cluster=production&open=shop/search@envs/production&open=rule:unknown-field&theme=light"],
      [fleet, "#open=payments/ledger@envs/staging&theme=dark"],
      [reports.plan, ""],
      [reports.tiller, ""],
      [reports.empty, ""],
    ];
    for (const [{ page }, hash] of views) {
      await tab.open(page, { hash });
      await tab.page.evaluate(axe.source);
      const barriers = await tab.page.evaluate(async () =>
        (await axe.run({ preload: false })).violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}`)),
      );
      assert.deepEqual(barriers, []);
    }
  });

  test("the theme can be switched", async (tab) => {
    const background = () => tab.page.$eval("body", (body) => getComputedStyle(body).backgroundColor);
    await tab.open(fleet.page);
    const first = await background();
    await tab.click("#theme");
    await tab.page.reload();
    assert.notEqual(await background(), first);
    await tab.click("#theme");
    assert.equal(await background(), first);
  });
});
