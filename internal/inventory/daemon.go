package inventory

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"fluxmigrate/internal/daemon"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/manifest"
)

// Daemon is a fluxd or a Helm Operator, and the Deployment or release that sets it up. A nil Daemon has no flags.
type Daemon struct {
	Object *Object
	daemon.Settings
	// Described is true if only the configuration describes it. Object then holds no more than its place in that file.
	Described bool
}

// HasManifest reports whether a Deployment or a release is known to run the daemon.
func (d *Daemon) HasManifest() bool { return d != nil && !d.Described }

func (o *Object) daemon(settings *daemon.Settings) *Daemon {
	if settings == nil {
		return nil
	}
	return &Daemon{Object: o, Settings: *settings}
}

func (d *Daemon) flags() daemon.Flags {
	if d == nil {
		return nil
	}
	return d.Flags
}

// Flag returns a flag's last value, or "". One that a variable decides counts as unset.
func (d *Daemon) Flag(name string) string { return d.flags().Value(name) }

// List returns the items of a flag that takes a list.
func (d *Daemon) List(name string) []string { return d.flags().List(name) }

// Bool reports whether a boolean flag is on.
func (d *Daemon) Bool(name string) bool { return d.flags().Bool(name, false) }

// Duration returns a flag's value, or 0.
func (d *Daemon) Duration(name string) time.Duration { return d.flags().Duration(name) }

// Prunes reports whether a fluxd deletes the objects that leave Git.
func (d *Daemon) Prunes() bool {
	return d.Bool("sync-garbage-collection") && !d.Bool("sync-garbage-collection-dry")
}

// Knows reports whether it is known what the daemon does for some flags: one of them is set, or all its settings are known.
func (d *Daemon) Knows(flags ...string) bool {
	return d != nil && (!d.Incomplete || slices.ContainsFunc(flags, d.Flags.Has))
}

// KnowsPruning reports whether the answer of Prunes rests on a setting.
func (d *Daemon) KnowsPruning() bool {
	return d.Knows("sync-garbage-collection")
}

// AllowedNamespaces returns those to which a fluxd is confined, or none.
func (d *Daemon) AllowedNamespaces() []string {
	return slices.Concat(d.List("k8s-allow-namespace"), d.List("k8s-namespace-whitelist"))
}

// HasLogin reports whether variables put credentials into the Git URL. Flag leaves those out.
func (d *Daemon) HasLogin() bool { return d != nil && d.Login }

// daemons finds every fluxd and operator among the objects.
func (r *Repository) daemons() (fluxds, operators []*Daemon) {
	all := r.all()
	for _, o := range all {
		fluxd, operator := r.daemonsIn(o, all)
		if fluxd != nil {
			fluxds = append(fluxds, fluxd)
		}
		if operator != nil {
			operators = append(operators, operator)
		}
	}
	for _, o := range r.Overlays {
		if fluxd := r.remoteFluxd(o); fluxd != nil {
			fluxds = append(fluxds, fluxd)
		}
	}
	for _, d := range fluxds {
		d.ReadFiles(daemon.Fluxd, objectsBeside(d.Object, all), nil)
	}
	for _, d := range operators {
		d.ReadFiles(daemon.Operator, objectsBeside(d.Object, all), nil)
	}
	return fluxds, operators
}

func (r *Repository) daemonsIn(o *Object, all []*Object) (fluxd, operator *Daemon) {
	switch {
	case o.ID.Kind == "Deployment":
		return FromDeployment(o)
	case IsFluxV1(o):
		release := r.daemonRelease(o, all)
		if fluxapi.IsLegacy(o.ID) && !release.Incomplete && !release.HasFluxValues() && !r.IsSurelyFluxV1(o) {
			return nil, nil // Only its chart's name is Flux's.
		}
		return o.daemon(release.Fluxd()), o.daemon(release.Operator())
	}
	return nil, nil
}

// FromDeployment returns the daemons that a Deployment runs. A fluxd with no --git-url syncs nothing known, and is nil.
func FromDeployment(o *Object) (fluxd, operator *Daemon) {
	ofFluxd, ofOperator := daemon.FromDeployment(o.Read())
	if ofFluxd != nil && ofFluxd.Flags.Has("git-url") {
		fluxd = o.daemon(ofFluxd)
	}
	return fluxd, o.daemon(ofOperator)
}

func (r *Repository) daemonRelease(o *Object, all []*Object) daemon.Release {
	values, complete := r.valuesOf(o, all)
	spec := manifest.Get(o.Read(), "spec")
	return daemon.Release{
		Chart: chartName(o), Version: manifest.Str(spec, "chart", "version"),
		Namespace: cmp.Or(manifest.Str(spec, "targetNamespace"), o.ID.Namespace),
		Values:    values, Incomplete: !complete,
	}
}

// chartName returns the chart of a release of either Flux that has it inline, or "".
func chartName(o *Object) string {
	if !strings.HasSuffix(o.ID.Kind, fluxapi.HelmRelease) {
		return ""
	}
	spec := manifest.Get(o.Node(), "spec")
	return path.Base(cmp.Or(manifest.Str(spec, "chart", "path"), manifest.Str(spec, "chart", "name"),
		manifest.Str(spec, "chartGitPath"), manifest.Str(spec, "chart", "spec", "chart")))
}

// IsFluxV1 reports whether an object runs fluxd or the Helm Operator, as a Deployment or as a release of their charts.
func IsFluxV1(o *Object) bool {
	if o.ID.Kind == "Deployment" {
		fluxd, operator := daemon.FromDeployment(o.Read())
		return fluxd != nil || operator != nil
	}
	chart := chartName(o)
	return chart == daemon.FluxChart || chart == daemon.OperatorChart
}

// fluxV1Charts matches the RepositoryKey of each place that has served the two charts.
var fluxV1Charts = regexp.MustCompile(`^(charts\.fluxcd\.io|` +
	`(fluxcd|weaveworks)\.github\.io/(flux|helm-operator)|github\.com/(fluxcd|weaveworks)/(flux|helm-operator))(/|$)`)

// IsSurelyFluxV1 is IsFluxV1, but a chart's name is not enough: its repository, image or values must be Flux's too.
func (r *Repository) IsSurelyFluxV1(o *Object) bool {
	if is := IsFluxV1(o); !is || o.ID.Kind == "Deployment" {
		return is
	}
	chart := manifest.Get(o.Read(), "spec", "chart")
	addresses := []string{manifest.Str(chart, "repository"), manifest.Str(chart, "git")}
	if ref := manifest.Get(chart, "spec", "sourceRef"); fluxapi.IsRelease(o.ID) {
		key := cmp.Or(manifest.Str(ref, "namespace"), o.Namespace()) + "/" + manifest.Str(ref, "name")
		for _, source := range r.Objects {
			if source.ID.Kind == manifest.Str(ref, "kind") && source.Key() == key && source.SharesCluster(o) {
				addresses = append(addresses, manifest.Str(source.Read(), "spec", "url"))
			}
		}
	}
	isOfficial := func(address string) bool { return fluxV1Charts.MatchString(RepositoryKey(address)) }
	return slices.ContainsFunc(addresses, isOfficial) || r.daemonRelease(o, r.Objects).HasFluxValues()
}

// FluxdIn returns the fluxd that an object surely runs, whether or not it is a cluster's, or nil.
func (r *Repository) FluxdIn(o *Object) *Daemon {
	if !r.IsSurelyFluxV1(o) {
		return nil
	}
	fluxd, operator := r.daemonsIn(o, r.Objects)
	if fluxd == nil && operator == nil { // Only its image tells.
		return o.daemon(&daemon.Settings{Incomplete: true})
	}
	return fluxd
}
