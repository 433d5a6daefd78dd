package inventory

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"fluxmigrate/internal/manifest"
)

// Daemon is a fluxd or a Helm Operator, as a Deployment or a release of its chart sets it up.
type Daemon struct {
	Object *Object
	// Flags holds each flag's values, by its name without the dashes.
	Flags map[string][]string
	// Incomplete is true if some of its settings are kept outside the tree.
	Incomplete bool
	// Version is its image's tag, or "" if that is not known.
	Version string
	// SSHSecret is the Secret with its Git key, or "".
	SSHSecret string
	// ImportsRepositories is true if it has a repositories.yaml. Private holds the URLs known to have credentials there.
	ImportsRepositories bool
	Private             []string

	// login is true if variables put credentials into its Git URL.
	login bool
}

// Flag returns a flag's last value, or "". One that a variable decides counts as unset.
func (d *Daemon) Flag(name string) string {
	if d == nil || len(d.Flags[name]) == 0 {
		return ""
	}
	value := d.Flags[name][len(d.Flags[name])-1]
	if name == "git-url" {
		value = variableCredentials.ReplaceAllString(value, "://")
	}
	if hasVariable(value) {
		return ""
	}
	return value
}

var variableCredentials = regexp.MustCompile(`://[^/]*\$[({][^/]*@`)

func hasVariable(value string) bool {
	return strings.Contains(value, "$(") || strings.Contains(value, "${")
}

// List returns the items of a flag that takes a list, which add up over commas and repeats.
func (d *Daemon) List(name string) []string {
	if d == nil {
		return nil
	}
	return strings.FieldsFunc(strings.Join(d.Flags[name], ","), func(r rune) bool { return r == ',' })
}

// Bool reports whether a switch is on.
func (d *Daemon) Bool(name string) bool {
	on, _ := strconv.ParseBool(d.Flag(name))
	return on
}

// Duration returns a flag's value, or 0.
func (d *Daemon) Duration(name string) time.Duration {
	duration, _ := time.ParseDuration(d.Flag(name))
	return max(duration, 0)
}

// addArgs reads a command line. A word that follows a flag is its value.
func (d *Daemon) addArgs(args []string) {
	for i := 0; i < len(args); i++ {
		name, value, assigned := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		switch {
		case !strings.HasPrefix(args[i], "-"):
			continue
		case assigned:
		case i+1 < len(args) && !strings.HasPrefix(args[i+1], "-"):
			i++
			value = args[i]
		default:
			value = "true"
		}
		d.Flags[name] = append(d.Flags[name], value)
	}
}

// daemons finds every fluxd and operator among the objects.
func (r *Repository) daemons() (fluxds, operators []*Daemon) {
	all := r.all()
	for _, o := range all {
		var fluxd, operator *Daemon
		if o.ID.Kind == "Deployment" {
			fluxd, operator = FromDeployment(o)
		} else if chart := chartName(o); chart == "flux" || chart == "helm-operator" {
			fluxd, operator = r.fromChart(o, chart, all)
		}
		if fluxd != nil {
			fluxds = append(fluxds, fluxd)
		}
		if operator != nil {
			operators = append(operators, operator)
		}
	}
	return fluxds, operators
}

// FromDeployment returns the daemon that a Deployment runs, if it runs one.
func FromDeployment(o *Object) (fluxd, operator *Daemon) {
	pod := manifest.Get(o.Read(), "spec", "template", "spec")
	for _, container := range manifest.Items(pod, "containers") {
		image, _, _ := strings.Cut(manifest.Str(container, "image"), "@")
		program, tag, _ := strings.Cut(path.Base(image), ":")
		program = strings.TrimSuffix(program, "-prerelease")
		d := containerDaemon(o, pod, container)
		d.Version = tag
		switch {
		case strings.Contains(program, "helm-operator") && (strings.Contains(image, "flux") || strings.Contains(image, "weave") ||
			strings.Contains(manifest.Str(container, "name"), "flux") || slices.ContainsFunc(operatorOnlyFlags, d.has)):
			operator = d
		case image != "" && d.has("git-url") && (strings.Contains(program, "flux") || manifest.Str(container, "name") == "flux"):
			fluxd = d
		}
	}
	return fluxd, operator
}

var operatorOnlyFlags = []string{"charts-sync-interval", "enabled-helm-versions", "tiller-namespace", "git-default-ref", "git-charts-path"}

func (d *Daemon) has(flag string) bool { return len(d.Flags[flag]) > 0 }

func containerDaemon(o *Object, pod, container *manifest.Node) *Daemon {
	d := &Daemon{Object: o, Flags: map[string][]string{}}
	var variables, args []string
	for _, env := range manifest.Items(container, "env") {
		name, value := manifest.Str(env, "name"), manifest.Str(env, "value")
		if value != "" {
			variables = append(variables, "$("+name+")", value)
		}
		if name == "HELM_VERSION" {
			d.Flags["HELM_VERSION"] = []string{value}
		}
	}
	expand := strings.NewReplacer(variables...)
	for _, arg := range slices.Concat(manifest.Items(container, "command"), manifest.Items(container, "args")) {
		// A URL loses the credentials that variables hold, so that they are never copied.
		args = append(args, expand.Replace(variableCredentials.ReplaceAllString(manifest.Str(arg), "://")))
	}
	d.addArgs(args)
	d.login = slices.ContainsFunc(manifest.Items(container, "args"), func(arg *manifest.Node) bool { return variableCredentials.MatchString(arg.Value) })
	d.Incomplete = slices.ContainsFunc(d.List("git-path"), hasVariable)
	d.ImportsRepositories = d.has("helm-repository-import")
	for _, mount := range manifest.Items(container, "volumeMounts") {
		at := manifest.Str(mount, "mountPath")
		d.ImportsRepositories = d.ImportsRepositories || strings.Contains(at, "helm/repository") && !strings.HasSuffix(at, "cache")
		for _, volume := range manifest.Items(pod, "volumes") {
			if path.Clean(at) == "/etc/fluxd/ssh" && manifest.Str(volume, "name") == manifest.Str(mount, "name") {
				d.SSHSecret = cmp.Or(d.SSHSecret, manifest.Str(volume, "secret", "secretName"))
			}
		}
	}
	return d
}
