package storage

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var ruleReadBack = rules.Declare(rules.Rule{
	ID: "storage-read-back-differs", Severity: report.Blocker,
	Title: "The cluster does not hold what was written",
	Why:   "An admission webhook, a controller or another Helm has changed or deleted it.",
	Remedy: "Run the command again, which compares the contents. If the release stays blocked, exempt Helm's records " +
		"from the webhook, delete the changed ones with kubectl, and convert again.",
})

type digest [sha256.Size]byte

// digestOf covers all that Helm reads.
func digestOf(r cluster.Record) digest {
	hash := sha256.New()
	fmt.Fprintln(hash, r.Labels["owner"], r.Labels["name"], r.Labels["version"], r.Labels["status"])
	hash.Write(r.Payload)
	return digest(hash.Sum(nil))
}

// readBack compares every written record with what the server holds. One paged list for each namespace costs the server
// a fraction of one request for each record.
func (c *converter) readBack(ctx context.Context) error {
	byNamespace := map[string][]*job{}
	for _, j := range c.jobs {
		if len(j.written) > 0 {
			byNamespace[j.Namespace] = append(byNamespace[j.Namespace], j)
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(c.opts.concurrency())
	for namespace, jobs := range byNamespace {
		group.Go(func() error { return c.readBackIn(ctx, namespace, jobs) })
	}
	return group.Wait()
}

func (c *converter) readBackIn(ctx context.Context, namespace string, jobs []*job) error {
	q := cluster.Query{Store: cluster.Store{Namespace: namespace, Driver: c.opts.driver()}, Selector: cluster.OwnedByHelm}
	byName := map[string]*job{}
	for _, j := range jobs {
		byName[j.Name] = j
	}
	if len(jobs) <= 50 {
		q.Selector += ",name in (" + strings.Join(slices.Sorted(maps.Keys(byName)), ",") + ")"
	}
	err := c.src.Records(ctx, q, func(r cluster.Record) error {
		if j := byName[r.Labels["name"]]; j != nil && j.written[r.Name] == digestOf(r) {
			delete(j.written, r.Name)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, j := range jobs {
		for _, name := range slices.Sorted(maps.Keys(j.written)) {
			j.unfinished = true
			j.raise(ruleReadBack, "%s/%s is missing or different", q.Store, name)
		}
	}
	return nil
}
