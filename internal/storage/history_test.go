package storage

import (
	"testing"

	hapi "k8s.io/helm/pkg/proto/hapi/release"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/rules/rulestest"
	"fluxmigrate/internal/tiller/tillertest"
)

func TestWhatHelmV3CannotHold(t *testing.T) {
	invalid := rulestest.Raises("helm3-identity-invalid")
	for _, c := range []struct {
		name, deployedIn, newestIn string
		want                       rulestest.Want
	}{
		{"web", "shop", "shop", rulestest.Want{}},
		{"Web_1", "shop", "shop", invalid.Saying("not a valid name")},
		{"web", "", "", invalid.Saying("give the namespace")},
		{"web", "shop", "ops", invalid.Saying("deployed in shop, but the newest is in ops")},
	} {
		j := &job{Outcome: Outcome{Name: c.name}, index: &cluster.History{Entries: []cluster.Entry{{Version: 1}, {Version: 2}}}}
		h := decodeHistory(j, []cluster.Record{
			cluster.ConfigMapRecord(tillertest.ConfigMap("tiller", tillertest.Revision(c.deployedIn, c.name, 1, hapi.Status_DEPLOYED))),
			cluster.ConfigMapRecord(tillertest.ConfigMap("tiller", tillertest.Revision(c.newestIn, c.name, 2, hapi.Status_FAILED))),
		})
		if h.usable(j) == j.blocked() {
			t.Errorf("%+v: usable disagrees with the findings", c)
		}
		c.want.Check(t, j.findings)
	}
}
