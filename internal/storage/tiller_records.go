package storage

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fluxmigrate/internal/cluster"
)

// each calls work for every selected release, several at once. Only the payloads of those in hand are in memory.
func (c *tillerIndex) each(ctx context.Context, work func(context.Context, *job, *history) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(c.settings.concurrency())
	var progress sync.Mutex
	done := 0
	start := func(j *job, records map[string]cluster.Record) error {
		group.Go(func() error {
			h, err := c.load(ctx, j, records)
			if h != nil {
				err = work(ctx, j, h)
			}
			progress.Lock()
			defer progress.Unlock()
			done++
			if c.settings.Progress != nil {
				c.settings.Progress(done, len(c.jobs))
			}
			return err
		})
		return ctx.Err()
	}
	var stores []cluster.Store
	for _, j := range c.jobs {
		stores = append(stores, j.Tiller)
	}
	for _, store := range slices.Compact(stores) {
		if err := c.listStore(ctx, store, start); err != nil {
			// As a member of the group, it counts only if no worker failed first.
			group.Go(func() error { return err })
			break
		}
	}
	return group.Wait()
}

// listStore lists a store once, and starts each release as soon as its records are complete. A list per release would make
// the server scan the namespace each time. If few releases are selected, it leaves the fetching to load.
func (c *tillerIndex) listStore(ctx context.Context, store cluster.Store, start func(*job, map[string]cluster.Record) error) error {
	owner := map[string]*job{}
	waiting := map[*job]map[string]cluster.Record{}
	total := 0
	for _, h := range c.all {
		if h.Store == store {
			total += len(h.Entries)
		}
	}
	for _, j := range c.jobs {
		if j.Tiller == store {
			waiting[j] = map[string]cluster.Record{}
			for _, e := range j.index.Entries {
				owner[e.Key] = j
			}
		}
	}
	if len(owner)*4 > total {
		err := c.src.Records(ctx, cluster.Query{Store: store, Selector: cluster.OwnedByTiller}, func(r cluster.Record) error {
			j := owner[r.Name]
			records := waiting[j]
			if records == nil {
				return nil
			}
			records[r.Name] = r
			if len(records) < len(j.index.Entries) {
				return nil
			}
			delete(waiting, j)
			return start(j, records)
		})
		if err != nil {
			return err
		}
	}
	for _, j := range c.jobs {
		if records := waiting[j]; records != nil {
			delete(waiting, j)
			if err := start(j, records); err != nil {
				return err
			}
		}
	}
	return nil
}

// load fetches what is missing and decodes. It returns no history for a release that has changed.
func (c *tillerIndex) load(ctx context.Context, j *job, records map[string]cluster.Record) (*history, error) {
	var ordered []cluster.Record
	for _, e := range j.index.Entries {
		record, have := records[e.Key]
		var err error
		if !have {
			record, err = c.src.Record(ctx, j.Tiller, e.Key)
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
		if apierrors.IsNotFound(err) || record.ResourceVersion != e.ResourceVersion {
			j.raise(ruleTillerWrote, "%s/%s has changed", j.Tiller, e.Key)
			return nil, nil
		}
		ordered = append(ordered, record)
	}
	return decodeHistory(j, ordered), nil
}
