package cutover

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/kubetest"
	"fluxmigrate/internal/rules/rulestest"
	"fluxmigrate/report"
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

	t.Run("what the sync will refuse or remove", func(t *testing.T) {
		live := server.CreateYAML(t, "shop", doc("ConfigMap", "tuned", "data: {a: b}"))[0]
		must(t, server.Client.Patch(t.Context(), live, client.RawPatch(types.MergePatchType, []byte(`{"data": {"extra": "c"}}`)),
			client.FieldOwner("kubectl-edit")))
		check := func(config *rest.Config) []report.Finding {
			p := &planner{session: open(t, config), plan: &plan{command: newCommand()}}
			p.plan.checkout = viewOf(t, p.plan.command, doc("ConfigMap", "tuned", "data: {a: b}"), doc("ConfigMap", "new", "data: {80: a}"),
				doc("Gadget", "unserved"))
			must(t, p.checkSync(t.Context()))
			return p.result.Findings
		}
		found := check(server.Config)
		rulestest.Raises("sync-resets-fields").Saying("ConfigMap shop/tuned: the live object loses data.extra$").Check(t, found)
		rulestest.Raises("sync-will-fail").Saying("ConfigMap shop/new: the key 80").Check(t, found)
		rulestest.Raises("sync-will-fail").Saying("Gadget shop/unserved: the cluster does not serve").Check(t, found)
		onlyJournal := kubetest.Allow("get", "", "configmaps")
		onlyJournal.ResourceNames = []string{journal.Ref("shop").Name}
		found = check(server.User(t, map[string][]rbacv1.PolicyRule{"shop": {kubetest.Allow("get", "", "pods"), onlyJournal}}))
		rulestest.Raises("sync-objects-not-read").Saying("^cannot get ConfigMap$").Check(t, found)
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
		newcomer := server.CreateYAML(t, "shop", deployment("newcomer", "example.com/ours", "--allow-namespace=shop"))[0]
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
