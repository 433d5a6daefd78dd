package cutover

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/kubetest"
	"fluxmigrate/internal/rules/rulestest"
)

// What only a server can answer: permissions, dry runs, and whether a copy can be created again.
func TestWithAServer(t *testing.T) {
	server := newShop(t).Server
	open := func(t *testing.T, config *rest.Config) *session {
		t.Helper()
		live, err := cluster.NewLive(config)
		must(t, err)
		s, err := readOnly(t.Context(), live, "plan", Options{Namespace: "shop", Backup: filepath.Join(t.TempDir(), "backup.jsonl")})
		must(t, err)
		return s
	}

	t.Run("permissions", func(t *testing.T) {
		s := open(t, server.User(t, map[string][]rbacv1.PolicyRule{"shop": {kubetest.Allow("get", "", "configmaps")}}))
		must(t, s.require(t.Context(), []permission{{"get update update", journal.Ref("shop")}, {"get", ref{Group: "example.com", Kind: "Unserved"}}}))
		rulestest.Raises("permission-missing").Saying("^update configmaps in namespace shop$").Check(t, s.result.Findings)
		equal(t, 1, len(s.result.Findings))
	})

	t.Run("a rejection names the field and not its value", func(t *testing.T) {
		plan, rel := newPlan(t)
		plan.facts.Server.APIs = []string{"v1"}
		p := &planner{session: open(t, server.Config), plan: plan, accepted: map[ref]bool{}}
		_, err := p.dryRun(t.Context(), rel, obj("ConfigMap", "a", "metadata.labels: {a: hunter 2}"))
		must(t, err)
		rulestest.Raises("object-rejected").Saying("^ConfigMap shop/a: metadata.labels FieldValueInvalid$").Check(t, plan.result.Findings)
	})

	t.Run("a legacy object goes only with the operator down, and comes back", func(t *testing.T) {
		ctx, s, web := t.Context(), open(t, server.Config), entry("web", journal.Adopted)
		server.CreateYAML(t, "shop", doc("legacy", "web", byFluxd, "spec: {values: {tag: a}}"))
		operator := server.CreateYAML(t, "shop", doc("Deployment", "operator",
			"spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}"))[0]
		s.journal.AddController(operator, journal.Operator, "")
		fails(t, "this command changes nothing", s.removeLegacy(ctx, []*journal.Entry{web}))

		s.client.BeforeWrite = func(context.Context) error { return nil }
		must(t, s.backUp(ctx, web.Legacy))
		fails(t, "has been started again", s.removeLegacy(ctx, []*journal.Entry{web}))
		must(t, server.Client.Delete(ctx, operator))
		// One that has come since the plan.
		newcomer := server.CreateYAML(t, "shop", deployment("newcomer", 1, "example.com/ours", "--allow-namespace=shop"))[0]
		fails(t, "Deployment shop/newcomer may be a Helm Operator", s.removeLegacy(ctx, []*journal.Entry{web}))
		must(t, server.Client.Delete(ctx, newcomer))
		must(t, s.removeLegacy(ctx, []*journal.Entry{web}))
		equal(t, journal.HandedOver, web.State)

		for _, from := range []string{"", s.Backup} {
			s.FromBackup, s.journal.Phase = from, journal.HandingOver
			must(t, s.openBackup(ctx))
			must(t, (&rollback{session: s}).restoreLegacy(ctx, web.Legacy[0]))
			back, err := s.client.Get(ctx, web.Legacy[0])
			must(t, err)
			equal(t, "a false", fmt.Sprint(kube.Text(back, "spec", "values", "tag"), " ", kube.SyncedByFluxd(back)))
			must(t, s.client.Delete(ctx, web.Legacy[0], s.copyRef(web.Legacy[0])))
		}
		s.FromBackup = "testdata/backup-v1.jsonl"
		fails(t, "the backup of another cluster", s.openBackup(ctx))
	})
}
