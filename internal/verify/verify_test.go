package verify

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/fluxmodel/kustomization"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/inventory/inventorytest"
	"fluxmigrate/internal/tree"
)

type files map[string]string

// shop reads a repository and its migration, which was written without the converter.
func shop(tb testing.TB) (before, after files) {
	tb.Helper()
	archive, err := txtar.ParseFile("testdata/shop.txtar")
	if err != nil {
		tb.Fatal(err)
	}
	before, after = files{}, files{}
	for _, f := range archive.Files {
		side, name, _ := strings.Cut(f.Name, "/")
		if side != "after" {
			before[name] = string(f.Data)
		}
		if side != "before" {
			after[name] = string(f.Data)
		}
	}
	return before, after
}

func (f files) tree() *tree.Tree { return inventorytest.Tree(f) }

// edited replaces the first occurrence of a text. With no text to replace it appends, to a file that may be new.
func (f files) edited(t *testing.T, name, old, replacement string) files {
	t.Helper()
	next := maps.Clone(f)
	if !strings.Contains(f[name], old) {
		t.Fatalf("%s does not hold %q", name, old)
	}
	if next[name] = strings.Replace(f[name], old, replacement, 1); old == "" {
		next[name] = f[name] + replacement
	}
	return next
}

func compared(t *testing.T, compare func(before, after *inventory.Repository) Result, c config.Config, before, after files) Result {
	t.Helper()
	r := inventorytest.Read(t, c, before)
	return compare(r, r.Later(after.tree()))
}

// asApplied is ByHand with the Kustomizations applied.
func asApplied(before, after *inventory.Repository) Result {
	target := fluxmodel.TargetOf(before)
	return Applied(kustomization.Apply(before, target), kustomization.Apply(after, target), true)
}

func printed(r Result) string {
	var lines []string
	for _, d := range r.Differences {
		lines = append(lines, d.File+": "+string(d.Aspect)+": "+d.Message)
	}
	return strings.Join(lines, "\n")
}

var shopClusters = config.Config{GitURL: "git@git.example.org:shop/config", Clusters: []config.Cluster{
	{Name: "east", Paths: []string{"common", "east"}}, {Name: "west", Paths: []string{"common", "west"}},
}}

func TestFaithfulMigrationHasNoDifference(t *testing.T) {
	before, after := shop(t)
	for _, c := range []config.Config{shopClusters, {GitURL: shopClusters.GitURL}} {
		for _, compare := range []func(before, after *inventory.Repository) Result{Converted, ByHand} {
			r := compared(t, compare, c, before, after)
			if len(r.Differences) > 0 || len(r.Pairs) != 5 || len(r.Stayed) != 1 {
				t.Errorf("%d pairs, %d stayed, differences:\n%s", len(r.Pairs), len(r.Stayed), printed(r))
			}
		}
	}
}

func TestPlantedMistakes(t *testing.T) {
	const (
		orders, search, portal = "common/orders.yaml", "common/search.yaml", "common/portal.yaml"
		sources, other         = "common/sources.yaml", "common/other.yaml"
		east                   = "east/kustomization.yaml"
	)
	before, after := shop(t)
	for _, m := range []struct {
		name, file, old, replacement string
		aspect                       Aspect
		says                         string
	}{
		{"dropped releaseName", orders, "  releaseName: ops-sales-orders\n", "", Identity, "was ops-sales-orders, is sales-orders"},
		{"wrong storageNamespace", orders, "  storageNamespace: sales\n", "", Identity, "storage namespace: was sales, is ops"},
		{"dropped targetNamespace", orders, "  targetNamespace: sales\n", "", Identity, "target namespace: was sales, is ops"},
		{"later generation's field honoured", search, "  releaseName:", "  targetNamespace: idle\n  releaseName:", Identity, "is idle"},
		{"one releaseName for two overlays", "west/kustomization.yaml", "value: west-cart", "value: east-cart", Identity, "was west-cart, is east-cart"},
		{"reordered valuesFrom", orders, "  - {kind: Secret, name: login}\n  - {kind: ConfigMap, name: site, valuesKey: site.yaml, optional: true}\n",
			"  - {kind: ConfigMap, name: site, valuesKey: site.yaml, optional: true}\n  - {kind: Secret, name: login}\n", ValueSources, "weakest first"},
		{"dropped valuesKey", orders, " valuesKey: site.yaml,", "", ValueSources, "key site.yaml"},
		{"dropped optional", orders, ", optional: true", "", ValueSources, "(optional)"},
		{"values file without the defaults", search, "[charts/search/values.yaml, ", "[", ValueSources, "were the chart's defaults"},
		{"old boolean left as a word", orders, "metrics: false", "metrics: no", Values, `spec.values.metrics: was false, is "no"`},
		{"date left unquoted", orders, `"2020-01-02"`, "2020-01-02", Values, "spec.values.since"},
		{"dropped null", orders, "    limits: null\n", "", Values, "was null, is unset"},
		{"listed value turned into a number", portal, `"2"`, "2", Values, `was "2", is 2`},
		{"stale patch target", east, "group: helm.toolkit.fluxcd.io", "group: helm.fluxcd.io", Build, "now matches nothing"},
		{"stale patch path", east, "/spec/chart/spec/version", "/spec/chart/nowhere/version", Build, "no longer builds"},
		{"patch file no longer in force", east, "- path: tags.yaml\n", "", Values, `was "1.4.9", is "1.4.0"`},
		{"lost rollback", orders, "    remediation: {retries: 5, remediateLastFailure: true}\n", "", Rollback, "rolls back a failed upgrade: was true, is false"},
		{"wrong retries", orders, "retries: 5", "retries: 3", Rollback, "was 5, is 3"},
		{"uninstall for rollback", orders, "retries: 5", "strategy: uninstall, retries: 5", Rollback, "was true, is false"},
		{"inherited rollback timeout", orders, "disableWait: true, timeout: 5m", "disableWait: true", RollbackTimeout, "was 5m0s, is 10m0s"},
		{"inherited test timeout", orders, "enable: true, timeout: 5m", "enable: true", TestTimeout, "was 5m0s, is 10m0s"},
		{"lost tests", orders, "enable: true, timeout: 5m", "timeout: 5m", Tests, "runs tests"},
		{"timeout as a number", orders, "timeout: 10m", "timeout: 600", Validity, "timeout"},
		{"lost force", orders, "    force: true\n", "", Behaviour, "upgrade replaces objects"},
		{"lost preserveValues", orders, "    preserveValues: true\n", "", Behaviour, "reuses"},
		{"deprecated skipCRDs", orders, "install: {crds: Skip", "install: {skipCRDs: true", Behaviour, "CRDs on install: was Skip, is Create"},
		{"waits for Jobs", orders, "    disableWaitForJobs: true\n", "", Waiting, "upgrade waits for Jobs"},
		{"waits", portal, "install: {disableWait: true, ", "install: {", Waiting, "install waits: was false, is true"},
		{"shorter history", orders, "  maxHistory: 10\n", "", History, "was 10, is 5"},
		{"stops waiting", orders, "    force: true\n", "    force: true\n    disableWait: true\n", Behaviour, "upgrade waits: was true"},
		{"replaces CRDs", orders, "    crds: Skip\n", "    crds: CreateReplace\n", Behaviour, "is CreateReplace"},
		{"upgrades CRDs", orders, "    crds: Skip\n", "", CRDUpgrades, "was Skip, is Create"},
		{"takes ownership", orders, ", disableTakeOwnership: true", "", Ownership, "takes over"},
		{"takes ownership later", orders, "    disableTakeOwnership: true\n", "", Ownership, "objects on upgrade"},
		{"server-side install", orders, ", serverSideApply: false", "", ServerSideApply, "install uses"},
		{"server-side upgrade", orders, "    force: true\n", "    force: true\n    serverSideApply: enabled\n", ServerSideApply, "upgrade uses"},
		{"kstatus", orders, "name: legacy", "name: poller", Waiting, "every kind"},
		{"hooks", orders, "nohooks", "separate", HookPostRendering, "hooks pass through"},
		{"suspended", orders, "  maxHistory:", "  suspend: true\n  maxHistory:", Behaviour, "spec.suspend"},
		{"other chart version", orders, `version: "1.10"`, `version: "1.1"`, ChartSource, "was 1.10, is 1.1"},
		{"other chart", orders, "chart: orders", "chart: order", ChartSource, "was orders, is order"},
		{"other repository", sources, "charts.helm.sh/stable", "charts.helm.sh/incubator", ChartSource, "chart repository"},
		{"other query", sources, "charts.helm.sh/stable", "charts.helm.sh/stable?sig=x", ChartSource, "chart repository"},
		{"other branch", sources, "tag: v2.0.0", "branch: main", ChartSource, "was v2.0.0, is refs/heads/main"},
		{"scp URL", sources, "ssh://git@git.example.org/shop", "git@git.example.org:shop", Validity, "spec.url"},
		{"commits not followed", search, "      reconcileStrategy: Revision\n", "", FollowsCommits, "reconcileStrategy"},
		{"lost Git credentials", sources, "  secretRef: {name: ops-git-login}\n", "", Credentials, "Secret ops/git-login"},
		{"SSH without a key", sources, "  secretRef: {name: deploy-key}\n", "", Credentials, "SSH needs"},
		{"missing source", sources, "name: stable,", "name: archive,", Sources, "does not apply"},
		{"source applied twice", "common/again.yaml", "", after[sources], Sources, "from both"},
		{"HelmChart in another namespace", orders, "name: ops-orders, namespace: flux-system}\n", "name: ops-orders}\n", Sources, "HelmChart ops/ops-orders"},
		{"ignore not translated", portal, "    kustomize.toolkit.fluxcd.io/reconcile: disabled\n", "", Ignoring, "was not applied, and is applied"},
		{"lost label", orders, "team: sales, ", "", Metadata, "metadata.labels.team"},
		{"legacy field left", orders, "  maxHistory:", "  helmVersion: v3\n  maxHistory:", Validity, "spec.helmVersion"},
		{"repeated key left", orders, "    metrics: false\n", "    metrics: true\n    metrics: false\n", Validity, "repeated"},
		{"API version not served", orders, "fluxcd.io/v2\n", "fluxcd.io/v2beta1\n", Validity, "does not serve"},
		{"release lost", portal, after[portal], "\n", Presence, "is gone"},
		{"legacy copy left behind", "common/old.yaml", "", before[portal], OtherObjects, "is new"},
		{"staying release changed", other, "version: 3.0.0", "version: 3.0.1", OtherObjects, "stays a legacy release"},
		{"other object changed", other, "replicas: 2", "replicas: 3", OtherObjects, "spec.replicas: was 2, is 3"},
		{"other object no longer applied", other, "/prune: disabled", "/reconcile: disabled", OtherObjects, "ignore"},
		{"file missing from an overlay", east, "- ../base\n", "- ../base\n- sources.yaml\n", Build, "sources.yaml is missing"},
	} {
		t.Run(m.name, func(t *testing.T) {
			r := compared(t, Converted, shopClusters, before, after.edited(t, m.file, m.old, m.replacement))
			if !slices.ContainsFunc(r.Differences, func(d Difference) bool {
				return d.Aspect == m.aspect && strings.Contains(d.Message+d.Unmasked, m.says)
			}) {
				t.Errorf("want %s with %q, got:\n%s", m.aspect, m.says, printed(r))
			}
		})
	}
}

func TestOlderFluxLacksFields(t *testing.T) {
	before, after := shop(t)
	c := shopClusters
	c.FluxVersion = "2.4"
	r := compared(t, Converted, c, before, after)
	invalid := !slices.ContainsFunc(r.Differences, func(d Difference) bool { return d.Aspect != Validity })
	if !invalid || strings.Count(printed(r), "has no spec.install.disableTakeOwnership") != len(r.Pairs) {
		t.Errorf("want only the later fields of each release, got:\n%s", printed(r))
	}
}

func TestSecretsAreMasked(t *testing.T) {
	before, after := shop(t)
	after = after.edited(t, "common/orders.yaml", "hunter2", "swordfish").edited(t, "common/orders.yaml", "opensesame", "letmein").
		edited(t, "common/other.yaml", "c2VjcmV0", "b3RoZXI=").edited(t, "common/sources.yaml", "https://git.example.org/shop/search", "https://me:t0ken@git.example.org/x")
	r := compared(t, Converted, shopClusters, before, after)
	if len(r.Differences) != 4 {
		t.Errorf("want 4 differences, got:\n%s", printed(r))
	}
	for _, secret := range []string{"hunter2", "swordfish", "opensesame", "letmein", "c2VjcmV0", "b3RoZXI", "t0ken"} {
		if strings.Contains(printed(r), secret) {
			t.Errorf("%s is shown:\n%s", secret, printed(r))
		}
	}
}

func TestDifferencesAreTyped(t *testing.T) {
	const settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {mode: a}}"
	with := func(old, replacement string) files {
		return files{"a.yaml": strings.Replace(settings, old, replacement, 1)}
	}
	for name, c := range map[string]struct {
		before, after files
		change        Change
		field         []string
	}{
		"removed":     {with("", ""), files{}, Removed, nil},
		"added":       {files{}, with("", ""), Added, nil},
		"field":       {with("", ""), with("mode: a", "mode: b"), Changed, []string{"data", "mode"}},
		"API version": {with("", ""), with("v1", "v2"), Changed, []string{"apiVersion"}},
	} {
		r := compared(t, Converted, config.Config{}, c.before, c.after)
		if len(r.Differences) != 1 {
			t.Fatalf("%s: want one difference, got:\n%s", name, printed(r))
		}
		if d := r.Differences[0]; d.Change != c.change || !d.At(c.field...) || d.Object.ID.Name != "settings" {
			t.Errorf("%s: got %+v", name, d)
		}
	}
}
