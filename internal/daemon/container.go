// Package daemon recognises fluxd, the Helm Operator and Tiller in a container, and reads how they are set up. It gives
// the same answers for a manifest in Git and for an object of a running cluster.
//
// A value from a Secret, a ConfigMap or a command stays as a variable in the flag that uses it, and nothing is run to
// find out more. Settings.ReadFiles reads mounted files, from the objects that its caller finds.
package daemon

import (
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Container is a container as its program sees it.
type Container struct {
	// ImageName is the last part of the image's path, such as "flux", and Tag its tag.
	ImageName, Tag string
	Flags          Flags
	// Env holds the variables whose values the spec gives.
	Env map[string]string

	name, image string
	// command is the name of the program that the spec starts, or "" if the image decides.
	command string
	// hiddenFlags is true if a variable may add flags to the command line.
	hiddenFlags bool
	// login is true if variables put credentials into a URL on the command line.
	login bool
}

// Read works out a container's command line, also where a shell starts the program, as in `sh -c "exec fluxd ..."`.
func Read(spec corev1.Container) Container {
	c := Container{Flags: Flags{}, Env: map[string]string{}, name: spec.Name, image: spec.Image}
	reference, _, _ := strings.Cut(spec.Image, "@")
	c.ImageName, c.Tag, _ = strings.Cut(path.Base(reference), ":")
	for _, variable := range spec.Env {
		c.Env[variable.Name] = variable.Value
		if variable.ValueFrom != nil {
			delete(c.Env, variable.Name)
		}
	}
	words := slices.Concat(spec.Command, spec.Args)
	c.login = slices.ContainsFunc(words, variableCredentials.MatchString)
	for i, word := range words {
		// A URL loses the credentials that variables hold, so that they are never copied.
		words[i] = c.expand(variableCredentials.ReplaceAllString(word, "://"))
	}
	words, inShell := programLine(words, c.Env)
	if len(words) > 0 && (inShell || len(spec.Command) > 0) {
		c.command = path.Base(words[0])
	}
	operands := c.Flags.parse(words)
	c.hiddenFlags = inShell && slices.ContainsFunc(operands, hasVariable)
	return c
}

var kubernetesVariable = regexp.MustCompile(`\$\([^()]+\)`)

// expand replaces each $(NAME) as the kubelet does. One that is not known stays.
func (c Container) expand(word string) string {
	return kubernetesVariable.ReplaceAllStringFunc(word, func(reference string) string {
		if value, known := c.Env[strings.Trim(reference, "$()")]; known {
			return value
		}
		return reference
	})
}

// Program is one of the programs that a migration retires, by the name of its executable.
type Program string

// The programs.
const (
	Fluxd    Program = "fluxd"
	Operator Program = "helm-operator"
	Tiller   Program = "tiller"
)

var (
	officialImage     = regexp.MustCompile(`(^|/)(fluxcd|weaveworks)/(flux|helm-operator)(-prerelease)?([:@]|$)`)
	operatorOnlyFlags = []string{"charts-sync-interval", "enabled-helm-versions", "tiller-namespace", "git-default-ref", "git-charts-path"}
)

// Program returns what the container runs, or "" for anything else. Other projects use these names too, so sure says
// whether more than a name tells. Whoever deletes a manifest needs that; whoever must not miss a running one does not.
func (c Container) Program() (program Program, sure bool) {
	image := strings.TrimSuffix(c.ImageName, "-prerelease")
	runs := func(p Program) bool { return image == string(p) || c.command == string(p) }
	likeFluxd := strings.Contains(image, "flux") || c.name == "flux" || runs(Fluxd)
	likeOperator := strings.Contains(image, "helm-operator") || runs(Operator)
	ofFlux := strings.Contains(c.image, "flux") || strings.Contains(c.image, "weave") || strings.Contains(c.name, "flux")
	switch {
	case runs(Tiller) || c.name == "tiller":
		return Tiller, true
	case strings.Contains(c.image, "operator-framework/"): // The Operator SDK has an image named helm-operator.
		return "", false
	case likeOperator && (ofFlux || slices.ContainsFunc(operatorOnlyFlags, c.Flags.Has)):
		return Operator, true
	case officialImage.MatchString(c.image), likeFluxd && c.image != "" && c.Flags.Has("git-url"):
		return Fluxd, true
	case runs(Operator):
		return Operator, false
	case runs(Fluxd) || image == "flux":
		return Fluxd, false
	}
	return "", false
}

// HelmVersions returns the versions of Helm that an operator is told to enable. The first is its default.
func (c Container) HelmVersions() []string {
	if !c.Flags.Has("enabled-helm-versions") {
		return helmVersions(c.Env["HELM_VERSION"])
	}
	return helmVersions(c.Flags["enabled-helm-versions"]...)
}

func helmVersions(lists ...string) []string {
	return strings.FieldsFunc(strings.Join(lists, ","), func(r rune) bool { return strings.ContainsRune(`, "'`, r) })
}
