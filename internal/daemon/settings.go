package daemon

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"fluxmigrate/internal/manifest"
)

// Settings are those of a fluxd or a Helm Operator, as a Deployment or a release of its chart gives them.
type Settings struct {
	Flags Flags
	// Incomplete is true if some settings are kept elsewhere, so that an unset flag need not have its default.
	Incomplete bool
	// Version is the image's tag, or "" if that is not known.
	Version string
	// SSHSecret is the Secret with the Git key, or "".
	SSHSecret string
	// Login is true if variables put credentials into a URL on the command line. Flags leaves those out.
	Login bool

	// HelmVersions are those that an operator is told to enable. The first is its default.
	HelmVersions []string
	// ImportsRepositories is true if an operator has a repositories.yaml.
	ImportsRepositories bool

	// Files is empty until ReadFiles is called.
	Files  Files
	mounts []mount
	env    map[string]string
}

// With returns the settings with some arguments in the place of those for the same flags.
func (s Settings) With(args []string) Settings {
	given, all := Flags{}, Flags{}
	given.parse(args)
	maps.Copy(all, s.Flags)
	maps.Copy(all, given)
	s.Flags, s.SSHSecret = all, cmp.Or(given.Value("k8s-secret-name"), s.SSHSecret)
	if given.Has("git-url") {
		s.Login = variableCredentials.MatchString(given.Last("git-url"))
	}
	return s
}

// FromDeployment returns the settings of the fluxd and the operator that a Deployment surely runs. Each may be nil.
func FromDeployment(deployment *manifest.Node) (fluxd, operator *Settings) {
	pod := manifest.Get(deployment, "spec", "template", "spec")
	for _, container := range manifest.Items(pod, "containers") {
		c := Read(specOf(container))
		switch program, sure := c.Program(); {
		case sure && program == Operator:
			operator = c.settings(container, pod)
		case sure && program == Fluxd && (fluxd == nil || c.Flags.Has("git-url")):
			fluxd = c.settings(container, pod)
		}
	}
	return fluxd, operator
}

// RunsTiller reports whether a Deployment has a container of Tiller.
func RunsTiller(deployment *manifest.Node) bool {
	return slices.ContainsFunc(manifest.Items(deployment, "spec", "template", "spec", "containers"), func(container *manifest.Node) bool {
		program, _ := Read(specOf(container)).Program()
		return program == Tiller
	})
}

// IsDefaultPart reports whether an object is an account or the deploy key, under the name that the installers give it.
// A repository often holds those, and not the daemon that `fluxctl install` or `helm init` set up.
func IsDefaultPart(id manifest.ID) bool {
	if id.Kind == "ServiceAccount" {
		return slices.Contains([]string{FluxChart, OperatorChart, string(Tiller)}, id.Name)
	}
	return strings.HasSuffix(id.Kind, "Secret") && id.Name == "flux-git-deploy"
}

// specOf reads a container whose fields may have any type, as in a file that no API server has checked.
func specOf(container *manifest.Node) corev1.Container {
	spec := corev1.Container{
		Name: manifest.Str(container, "name"), Image: manifest.Str(container, "image"),
		Command: texts(container, "command"), Args: texts(container, "args"),
	}
	for _, variable := range manifest.Items(container, "env") {
		if value := manifest.Str(variable, "value"); value != "" { // Otherwise it comes from elsewhere.
			spec.Env = append(spec.Env, corev1.EnvVar{Name: manifest.Str(variable, "name"), Value: value})
		}
	}
	return spec
}

func texts(n *manifest.Node, key string) (list []string) {
	for _, item := range manifest.Items(n, key) {
		list = append(list, manifest.Str(item))
	}
	return list
}

func (c Container) settings(container, pod *manifest.Node) *Settings {
	s := &Settings{
		Flags: c.Flags, Version: c.Tag, Login: c.login, HelmVersions: c.HelmVersions(),
		Incomplete:          c.hiddenFlags || slices.ContainsFunc(c.Flags.List("git-path"), hasVariable),
		ImportsRepositories: c.Flags.Has("helm-repository-import"),
		mounts:              mountsOf(manifest.Items(container, "volumeMounts"), manifest.Items(pod, "volumes")), env: c.Env,
	}
	for _, m := range s.mounts {
		if strings.Contains(m.path, "helm/repository") && !strings.HasSuffix(m.path, "cache") {
			s.ImportsRepositories = true
		}
		if m.path == keyFolder && m.kind == secret {
			s.SSHSecret = cmp.Or(s.SSHSecret, m.name)
		}
	}
	return s
}
