package cutover

import (
	"context"
	"slices"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/storage"
)

func (s *session) index(ctx context.Context, selector, namespace string, drivers ...cluster.Driver) (map[string][]*cluster.History, error) {
	byName := map[string][]*cluster.History{}
	for _, driver := range drivers {
		all, err := cluster.Index(ctx, s.Live, cluster.Store{Namespace: namespace, Driver: driver}, selector, nil)
		if err != nil {
			return nil, err
		}
		for _, h := range all {
			byName[h.Name] = append(byName[h.Name], h)
		}
	}
	return byName, nil
}

// historyOf returns a release's records as they are now, in Tiller's store or else Helm v3's. It is nil if there are none.
func (s *session) historyOf(ctx context.Context, e *entry, tiller *cluster.Store) (*cluster.History, error) {
	store, selector := cluster.Store{Namespace: e.Storage, Driver: cluster.Secrets}, cluster.OwnedByHelm+",name="+e.Helm
	if tiller != nil {
		store, selector = *tiller, cluster.OwnedByTiller+",NAME="+e.Helm
	}
	all, err := s.index(ctx, selector, store.Namespace, store.Driver)
	if len(all[e.Helm]) == 0 {
		return nil, err
	}
	return all[e.Helm][0], nil
}

// conversions groups the releases that Tiller still holds by what one call of package storage can take.
func (s *survey) conversions() (groups []storage.Options) {
	for _, it := range s.items {
		if it.convertedFrom() == nil || it.State != Pending || it.blocked {
			continue
		}
		i := slices.IndexFunc(groups, func(o storage.Options) bool { return o.Tiller == *it.Tiller })
		if i < 0 {
			i, groups = len(groups), append(groups, storage.Options{MapAPIs: true})
		}
		groups[i].Tiller, groups[i].Names = *it.Tiller, append(groups[i].Names, it.Helm)
	}
	return groups
}

// checkStorage keeps only the blockers. The preview says more exactly what the warnings guess at.
func (s *survey) checkStorage(ctx context.Context) error {
	for _, opts := range s.conversions() {
		r, err := storage.Plan(ctx, s.Live, opts)
		if err != nil {
			return err
		}
		for _, f := range r.Findings {
			if f.Severity != blocker {
				continue
			}
			for _, it := range s.items {
				if f.Release == it.Storage+"/"+it.Helm || f.Release == it.Helm {
					it.blocked, f.Release = true, it.key()
					f.File, f.Line = it.origin.Position()
					break
				}
			}
			s.add(f)
		}
		for _, o := range r.Releases {
			for _, it := range s.items {
				// Helm v3 has gone on from the conversion, so its history is the one that Flux v2 adopts.
				continued := o.State == storage.Continued || (o.State == storage.Unchanged && it.mayUseCopy)
				if continued && it.Helm == o.Name && it.Storage == o.Namespace {
					if it.history, err = s.historyOf(ctx, it.entry, nil); err != nil || it.history == nil {
						return err
					}
					it.Continued, it.Before = true, it.history.Latest().Version
				}
			}
		}
	}
	return nil
}

func (s *survey) convertStorage(ctx context.Context) error {
	for _, opts := range s.conversions() {
		if err := s.beforeWrite(ctx); err != nil {
			return err
		}
		r, err := storage.Convert(ctx, s.Live, opts)
		if err != nil {
			return err
		}
		for _, f := range r.Findings {
			if f.Severity == blocker {
				s.add(f)
			}
		}
		if rules.Blocks(r.Findings) {
			return errBlocked
		}
		s.say("Converted the Helm v2 history of %s; Tiller's records are unchanged.", plural(len(opts.Names), "release"))
	}
	return nil
}
