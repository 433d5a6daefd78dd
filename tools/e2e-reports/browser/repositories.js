// Writes the repositories of the tests, and has the built program report on them.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { gzipSync } from "node:zlib";

const binary = join(import.meta.dirname, "../../../bin/migrate");
export const workspace = mkdtempSync(join(tmpdir(), "reports-"));
process.on("exit", () => rmSync(workspace, { recursive: true }));

export function write(folder, files) {
  const root = join(workspace, folder);
  mkdirSync(root, { recursive: true });
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), text);
  }
  return root;
}

// report runs a command, and returns the files of its page and its JSON, and the JSON's content.
export function report(name, root, ...args) {
  const [page, file] = [join(workspace, `${name}.html`), join(workspace, `${name}.json`)];
  execFileSync(binary, [...args, "--fail-on", "never", "--report-file", `html=${page}`, "--report-file", `json=${file}`], { cwd: root });
  return { page, file, json: JSON.parse(readFileSync(file, "utf8")) };
}

export const release = (namespace, name, more = "", helm = "  helmVersion: v3\n") => `apiVersion: helm.fluxcd.io/v1
kind: HelmRelease
metadata:
  name: ${JSON.stringify(name).replace(/^"([\w-]+)"$/, "$1")}
  namespace: ${namespace}
spec:
${helm}  chart:
    repository: https://charts.example.com
    name: app
    version: 1.0.0
${more}`;

const fromURL = '  valuesFrom:\n  - externalSourceRef: {url: "https://example.com/values.yaml"}\n';
const kustomization = (...resources) => `resources:\n${resources.map((name) => `- ${name}\n`).join("")}`;
export const longCluster = "sandbox/europe-north-experiments-cluster-01";

// fleet has three clusters that share bases, so the names of releases repeat. In an earlier state, one more release is blocked.
export function fleet({ earlier = false } = {}) {
  const root = write("shop-config", {
    ".migrate.yaml": `clusters:
- {name: production, paths: [envs/production], prune: true}
- {name: staging, paths: [envs/staging]}
- {name: ${longCluster}, paths: [envs/sandbox]}
accept:
- rule: unknown-field
  releases: [shop/search]
  reason: nothing has read this field since 2020
`,
    "base/shop/kustomization.yaml": kustomization("web.yaml", "basket.yaml", "search.yaml"),
    "base/shop/web.yaml": release("shop", "web", "  values:\n    password: hunter2\n"),
    "base/shop/basket.yaml": release("shop", "basket", earlier ? fromURL : "", ""),
    "base/shop/search.yaml": release("shop", "search", "  shards: 3\n"),
    "base/payments/kustomization.yaml": kustomization("ledger.yaml", "gateway.yaml"),
    "base/payments/ledger.yaml": release("payments", "ledger", fromURL),
    "base/payments/gateway.yaml": release("payments", "gateway", "  timout: 600\n  timeout: 0\n"),
    "envs/production/kustomization.yaml": kustomization("../../base/shop", "../../base/payments", "grafana.yaml"),
    "envs/production/grafana.yaml": release("monitoring", "grafana", "", ""),
    "envs/staging/kustomization.yaml": kustomization("../../base/shop", "../../base/payments", "loki.yaml"),
    "envs/staging/loki.yaml": `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: loki, namespace: monitoring}
spec:
  interval: 5m
  chart:
    spec: {chart: loki, sourceRef: {kind: HelmRepository, name: logs}}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: logs, namespace: monitoring}
spec: {interval: 1h, url: "https://logs.example.com"}
`,
    "envs/sandbox/kustomization.yaml": kustomization("../../base/shop"),
  });
  const git = (...args) => execFileSync("git", ["-c", "user.name=test", "-c", "user.email=test@example.com", ...args], { cwd: root });
  git("init", "-q");
  git("config", "remote.origin.url", "https://git.example.com/shop/shop-config.git");
  git("add", ".");
  git("commit", "-qm", "releases");
  return root;
}

// fleetReports returns the reports of the fleet in its two states. The later one has the earlier as its baseline.
export function fleetReports() {
  const earlier = report("earlier", fleet({ earlier: true }), "inspect");
  const root = fleet();
  return { root, earlier, now: report("fleet", root, "inspect", "--baseline", earlier.file) };
}

export const hostile = '<script>alert(1)</script> `a` & <img src=x> #b=c%20 "]';

// awkward has markup in a name, a key, a value and a path.
export const awkward = () =>
  write("awkward", {
    ".migrate.yaml": `clusters: {${JSON.stringify(hostile)}: [.]}\n`,
    "name.yaml": release("shop", hostile, fromURL),
    "<b>`a`.yaml": release("shop", "web", `  ${JSON.stringify(hostile)}: 1\n  values:\n    text: </script><script>alert(1)</script>\n`),
  });

// withAttic has a blocked release that no cluster applies, under the name of one that is deployed.
export const withAttic = () =>
  write("attic", {
    ".migrate.yaml": "clusters: {production: [live]}\n",
    "live/web.yaml": release("shop", "web"),
    "attic/web.yaml": release("shop", "web", fromURL),
  });

// large has its releases in 50 files, one for each namespace.
export function large(count) {
  const names = Array.from({ length: count }, (_, i) => `app-${i}`);
  const teams = Map.groupBy(names, (_, i) => `team-${i % 50}`);
  return write(
    "large",
    Object.fromEntries([...teams].map(([team, own]) => [`${team}.yaml`, own.map((name) => release(team, name)).join("---\n")])),
  );
}

// tillerRecord is a ConfigMap of Tiller's. Each field of its protobuf message is shorter than 128 bytes.
function tillerRecord(namespace, name, status) {
  const number = (field, value) => Buffer.from([field << 3, value]);
  const bytes = (field, ...parts) => {
    const content = Buffer.concat(parts.map((part) => Buffer.from(part)));
    return Buffer.concat([Buffer.from([(field << 3) | 2, content.length]), content]);
  };
  const info = bytes(2, bytes(1, number(1, { DEPLOYED: 1, DELETED: 2 }[status])));
  const chart = bytes(3, bytes(1, bytes(1, "app"), bytes(4, "1.0.0")));
  const message = Buffer.concat([bytes(1, name), info, chart, number(7, 1), bytes(8, namespace)]);
  return JSON.stringify({
    apiVersion: "v1",
    kind: "ConfigMap",
    data: { release: gzipSync(message).toString("base64") },
    metadata: { name: `${name}.v1`, namespace: "kube-system", labels: { OWNER: "TILLER", NAME: name, STATUS: status, VERSION: "1" } },
  });
}

// withTiller returns a repository of one release, and a dump outside it with three other releases, of which one is deleted.
export function withTiller() {
  const records = [
    ["shop", "by-hand", "DEPLOYED"],
    ["office", "wiki", "DEPLOYED"],
    ["office", "forum", "DELETED"],
  ];
  const dumps = write("private-folder", { "records.yaml": records.map((record) => tillerRecord(...record)).join("\n---\n") });
  return { root: write("tiller", { "web.yaml": release("shop", "web") }), dump: join(dumps, "records.yaml") };
}
