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
	"fluxmigrate/report"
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

	// mappings are Helm v3's own releases, or else helm3Unread says why not. backup is set once that file is written.
	mappings    []*mapping
	helm3Unread []report.Finding
	backup      string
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
	if err := c.findHelm3(ctx, src); err != nil {
		return nil, err
	}
	c.tillerIndex, err = openTillerIndex(ctx, src, c.opts.Settings)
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

// planAll is run for a command that writes nothing. It also plans Helm v3's own releases.
func (c *converter) planAll(ctx context.Context, act func(context.Context, *job, plan) error) error {
	if err := c.run(ctx, act); err != nil {
		return err
	}
	return c.planMappings(ctx)
}

func (c *converter) result(write bool, err error) (*Result, error) {
	r := &Result{Command: "storage convert", Write: write, Findings: c.findings}
	r.collect(c.jobs, err)
	c.addMappings(r, err)
	return r, err
}

// Plan says what Convert would do, and changes nothing.
func Plan(ctx context.Context, src cluster.Source, opts Options) (*Result, error) {
	c, err := newConverter(ctx, src, opts)
	if err != nil {
		return nil, err
	}
	r, err := c.result(false, c.planAll(ctx, func(context.Context, *job, plan) error { return nil }))
	if len(c.toMap()) > 0 {
		r.NextSteps = []string{"Run the command again with --write, which first backs up Helm v3's records."}
	}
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
	r, err := c.result(false, c.planAll(ctx, func(_ context.Context, j *job, p plan) error {
		mutex.Lock()
		defer mutex.Unlock()
		records[j] = p.records
		return nil
	}))
	if err != nil {
		return r, err
	}
	var all []cluster.Record
	for _, j := range c.jobs {
		all = append(all, records[j]...)
	}
	for _, m := range c.toMap() {
		all = append(all, m.replacements...)
		r.NextSteps = []string{"Keep the dump as the backup of Helm v3's own records, and replace them with `kubectl replace -f`."}
	}
	for _, record := range all {
		text, err := yaml.Marshal(record.Object)
		if err == nil {
			_, err = w.Write(append([]byte("---\n"), text...))
		}
		if err != nil {
			return r, err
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
	if err == nil {
		err = c.applyMappings(ctx)
	}
	r, err := c.result(true, err)
	if r.Count(Converted) > 0 {
		r.NextSteps = []string{
			"From now on, change these releases only with Helm v3 or Flux v2.",
			"Once no legacy HelmRelease uses them, `migrate storage cleanup` removes Tiller's records.",
		}
	}
	if r.Backup != "" {
		r.NextSteps = append(r.NextSteps, "To give Helm v3's records their APIs back: migrate storage restore --write "+r.Backup)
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
