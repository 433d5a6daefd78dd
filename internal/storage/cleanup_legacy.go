package storage

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var ruleInUse = rules.Declare(rules.Rule{
	ID: "release-used-through-helm2", Severity: report.Blocker,
	Title: "A legacy HelmRelease still uses the release through Helm v2",
	Why: "An operator that finds Tiller's records gone installs anew, fails on the existing objects, and then deletes " +
		"and recreates them. That holds also for one that is stopped now and starts later.",
	Remedy: "Stop the Helm Operator first, because a running one uninstalls the release when its HelmRelease goes. Then " +
		"remove the legacy HelmRelease from Git and from the cluster, or set its helmVersion to v3.",
})

// user is a legacy object that goes through Helm v2.
type user struct {
	cluster.Use
	object string
}

func (c *cleaner) findLegacyUsers(ctx context.Context) ([]user, error) {
	var users []user
	for _, kind := range cluster.LegacyKinds {
		err := c.src.Objects(ctx, kind, "", func(u *unstructured.Unstructured) error {
			if use := cluster.UseOf(u, c.controllers.Operators); use.HelmV2 {
				users = append(users, user{use, fmt.Sprintf("%s %s/%s (%s)", kind.Kind, u.GetNamespace(), u.GetName(), u.GetAPIVersion())})
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return users, nil
}

// checkLegacyUsers goes by the name, as an operator does. Only another Tiller's release in the object's own namespace
// shows that the object means that one.
func (c *cleaner) checkLegacyUsers(j *job) {
	for _, u := range c.users {
		meansAnother := u.Namespace != j.Namespace && slices.ContainsFunc(c.namesakes, func(other cluster.Release) bool {
			return other.Name == j.Name && other.Namespace == u.Namespace
		})
		if slices.Contains(u.Names, j.Name) && !meansAnother {
			j.raise(ruleInUse, "%s uses it", u.object)
		}
	}
}
