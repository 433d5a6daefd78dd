package storage

import (
	"cmp"
	"context"
	"io"
	"sync"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/yaml"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/hazard"
)

// converter is one run of Plan, Export or Convert. It assumes that nothing calls Tiller, and checks that at the end.
type converter struct {
	*tillerIndex
	opts         Options
	helm3Storage *helm3Storage
	ownership    *ownershipReader
	// writer is nil for a dump.
	writer *writer
	// minor is the Kubernetes for which APIs are checked, and serverMinor the one that serves the objects.
	minor, serverMinor int
}

func newConverter(ctx context.Context, src cluster.Source, opts Options) (*converter, error) {
	server, err := src.Server(ctx)
	if err != nil {
		return nil, err
	}
	c := &converter{opts: opts, helm3Storage: &helm3Storage{src: src, driver: opts.driver()}, ownership: &ownershipReader{src: src}}
	minor, _ := server.Minor()
	c.minor = cmp.Or(opts.Minor, minor, hazard.Newest)
	c.serverMinor = cmp.Or(minor, c.minor)
	if live, ok := src.(*cluster.Live); ok {
		if c.writer, err = newWriter(live); err != nil {
			return nil, err
		}
	}
	c.tillerIndex, err = openTillerIndex(ctx, src, opts.Settings)
	return c, err
}

// run plans each release, and hands every plan that has work in it to act.
func (c *converter) run(ctx context.Context, act func(context.Context, *job, plan) error) error {
	return c.each(ctx, func(ctx context.Context, j *job, h *history) error {
		p, err := c.plan(ctx, j, h)
		if err == nil && j.State == ToConvert {
			err = act(ctx, j, p)
		}
		return j.blockIfRefused(err)
	})
}

func (c *converter) result(write bool, err error) (*Result, error) {
	r := &Result{Command: "storage convert", Write: write, Findings: c.findings}
	r.collect(c.jobs, err)
	return r, err
}

// Plan says what Convert would do, and changes nothing.
func Plan(ctx context.Context, src cluster.Source, opts Options) (*Result, error) {
	c, err := newConverter(ctx, src, opts)
	if err != nil {
		return nil, err
	}
	r, err := c.result(false, c.run(ctx, func(context.Context, *job, plan) error { return nil }))
	if r.Count(ToConvert) > 0 {
		r.NextSteps = []string{"Stop the Helm Operator and whatever else calls Tiller.", "Run the command again with --write."}
	}
	return r, err
}

// Export writes the records that Convert would write, as YAML.
func Export(ctx context.Context, src cluster.Source, opts Options, w io.Writer) (*Result, error) {
	c, err := newConverter(ctx, src, opts)
	if err != nil {
		return nil, err
	}
	var mutex sync.Mutex
	records := map[*job][]cluster.Record{}
	r, err := c.result(false, c.run(ctx, func(_ context.Context, j *job, p plan) error {
		mutex.Lock()
		defer mutex.Unlock()
		records[j] = p.records
		return nil
	}))
	if err != nil {
		return r, err
	}
	for _, j := range c.jobs {
		for _, record := range records[j] {
			text, err := yaml.Marshal(record.Object)
			if err == nil {
				_, err = w.Write(append([]byte("---\n"), text...))
			}
			if err != nil {
				return r, err
			}
		}
	}
	return r, nil
}

// Convert writes Helm v3's records. It never changes Tiller's. A release is Converted only once its records have been
// read back, and Tiller's have been found unchanged.
func Convert(ctx context.Context, live *cluster.Live, opts Options) (*Result, error) {
	c, err := newConverter(ctx, live, opts)
	if err != nil {
		return nil, err
	}
	if err = c.run(ctx, c.apply); err == nil {
		err = c.confirm(ctx)
	}
	for _, j := range c.jobs {
		if j.State == Interrupted && err == nil {
			j.State = Converted
		}
	}
	r, err := c.result(true, err)
	if r.Count(Converted) > 0 {
		r.NextSteps = []string{
			"From now on, change these releases only with Helm v3 or Flux v2.",
			"Once no legacy HelmRelease uses them, `migrate storage cleanup` removes Tiller's records.",
		}
	}
	return r, err
}

func (c *converter) apply(ctx context.Context, j *job, p plan) error {
	j.State, j.written = Interrupted, map[string]digest{}
	for _, record := range p.records {
		if err := j.attempt(func() error { return c.writer.put(ctx, record) }); err != nil {
			return err
		}
		j.written[record.Name] = digestOf(record)
	}
	for _, object := range p.unowned {
		if err := j.attempt(func() error { return c.writer.adopt(ctx, j, object) }); err != nil {
			return err
		}
	}
	return nil
}

// confirm reads both Helms' records again. If the run was meant to convert all, it also notices a new release.
func (c *converter) confirm(ctx context.Context) error {
	var index []*cluster.History
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return c.readBack(ctx) })
	group.Go(func() (err error) {
		index, err = c.index(ctx, nil)
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	c.recheck(index)
	if len(c.opts.Names) > 0 || c.opts.Namespace != "" || c.opts.Label != "" {
		return nil
	}
	known := map[releaseKey]bool{}
	for _, h := range c.all {
		known[releaseKey{h.Store, h.Name}] = true
	}
	for _, h := range index {
		if !known[releaseKey{h.Store, h.Name}] {
			c.findings = append(c.findings, ruleTillerWrote.At("", 0, "Tiller has installed %s in %s", h.Name, h.Store))
		}
	}
	return nil
}
