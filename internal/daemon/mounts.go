package daemon

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/manifest"
)

// The kinds of object whose keys a volume holds.
const (
	configMap = "ConfigMap"
	secret    = "Secret"
)

// mount is a volume, or one source of a projected volume, at its place in a container.
type mount struct {
	path, subPath string
	// kind and name are those of a ConfigMap or a Secret. Any other volume has the kind "volume".
	kind, name string
	// items holds the key for each file, if the volume has only some.
	items map[string]string
	// data holds the keys of an object that a chart makes from its values. It is nil for any other.
	data map[string]string
}

func (m mount) String() string { return "the " + m.kind + " " + m.name }

// keyAt returns the key that would be mounted as a file, and whether the mount can hold that file.
func (m mount) keyAt(file string) (string, bool) {
	if !within(file, m.path) {
		return "", false
	}
	inVolume := path.Join(m.subPath, strings.TrimPrefix(strings.TrimPrefix(file, m.path), "/"))
	if m.items != nil {
		key, listed := m.items[inVolume]
		return key, listed
	}
	return inVolume, !strings.Contains(inVolume, "/") || !m.isObject()
}

func (m mount) isObject() bool { return m.kind == configMap || m.kind == secret }

// files returns the paths that the mount fills. If its keys are not known, that is its own path.
func (m mount) files(keys map[string]string) (files []string) {
	if m.items != nil {
		keys = m.items
	}
	if m.subPath != "" || keys == nil {
		return []string{m.path}
	}
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		files = append(files, path.Join(m.path, name))
	}
	return files
}

func within(file, dir string) bool {
	return file == dir || strings.HasPrefix(file, strings.TrimSuffix(dir, "/")+"/")
}

// mountsOf joins a container's volumeMounts with the volumes. It leaves out those that hold no file of the user's.
func mountsOf(volumeMounts, volumes []*manifest.Node) (mounts []mount) {
	for _, volumeMount := range volumeMounts {
		name := manifest.Str(volumeMount, "name")
		sources := []*manifest.Node{nil}
		if i := slices.IndexFunc(volumes, func(v *manifest.Node) bool { return manifest.Str(v, "name") == name }); i >= 0 {
			sources = volumes[i : i+1]
		}
		if projected := manifest.Items(sources[0], "projected", "sources"); len(projected) > 0 {
			sources = projected
		}
		for _, source := range sources {
			isAutomatic := func(kind string) bool { return manifest.Lookup(source, kind).Key != nil }
			if slices.ContainsFunc([]string{"emptyDir", "downwardAPI", "serviceAccountToken"}, isAutomatic) {
				continue
			}
			m := mountFrom(source, name)
			m.path, m.subPath = path.Clean(manifest.Str(volumeMount, "mountPath")), manifest.Str(volumeMount, "subPath")
			mounts = append(mounts, m)
		}
	}
	return mounts
}

func mountFrom(source *manifest.Node, volume string) mount {
	kind, object := configMap, manifest.Get(source, "configMap")
	if object == nil {
		kind, object = secret, manifest.Get(source, "secret")
	}
	if object == nil {
		return mount{kind: "volume", name: volume}
	}
	m := mount{kind: kind, name: cmp.Or(manifest.Str(object, "secretName"), manifest.Str(object, "name"))}
	for _, item := range manifest.Items(object, "items") {
		if m.items == nil {
			m.items = map[string]string{}
		}
		m.items[path.Clean(manifest.Str(item, "path"))] = manifest.Str(item, "key")
	}
	return m
}

// fromValue is a file that a chart writes from one of its values.
func fromValue(file, value, text string) mount {
	return mount{path: path.Dir(file), kind: "value", name: value, data: map[string]string{path.Base(file): text}}
}

// mountFluxdFiles adds what the flux chart mounts into fluxd.
func (s *Settings) mountFluxdFiles(values *manifest.Node) {
	s.mountSharedFiles(values, values)
	if manifest.Str(values, "kube", "externalConfig") == "true" {
		return
	}
	const file = "/root/.kubectl/config"
	s.env["KUBECONFIG"] = cmp.Or(s.env["KUBECONFIG"], file)
	if text := manifest.Str(values, "kube", "config"); text != "" && manifest.Str(values, "clusterRole", "create") != "false" {
		s.mounts = append(s.mounts, fromValue(file, "kube.config", text))
	}
}

// mountOperatorFiles adds what either chart mounts into the operator. own are the operator's values among all.
func (s *Settings) mountOperatorFiles(all, own *manifest.Node) {
	s.mountSharedFiles(all, own)
	if name := manifest.Str(own, "git", "ssh", "configMapName"); name != "" {
		key := cmp.Or(manifest.Str(own, "git", "ssh", "configMapKey"), "config")
		s.mounts = append(s.mounts, mount{path: "/root/.ssh", kind: configMap, name: name, items: map[string]string{"config": key}})
	}
	if !s.ImportsRepositories {
		return
	}
	settings := manifest.Get(own, "configureRepositories")
	if len(manifest.Items(settings, "repositories")) > 0 {
		s.mounts = append(s.mounts, fromValue(importedRepositories, "configureRepositories", manifest.Encode(manifest.Expand(settings))))
		return
	}
	name := cmp.Or(manifest.Str(settings, "secretName"), "flux-helm-repositories")
	s.mounts = append(s.mounts, mount{path: importedRepositories, subPath: path.Base(importedRepositories), kind: secret, name: name})
}

func (s *Settings) mountSharedFiles(all, own *manifest.Node) {
	s.mounts, s.env = mountsOf(manifest.Items(own, "extraVolumeMounts"), manifest.Items(own, "extraVolumes")), map[string]string{}
	for _, variable := range manifest.Items(own, "extraEnvs") {
		s.env[manifest.Str(variable, "name")] = manifest.Str(variable, "value")
	}
	if s.SSHSecret != "" {
		s.mounts = append(s.mounts, mount{path: keyFolder, kind: secret, name: s.SSHSecret})
	}
	// The chart writes this file only along with known_hosts.
	if text := manifest.Str(all, "ssh", "config"); text != "" && manifest.Str(all, "ssh", "known_hosts") != "" {
		s.mounts = append(s.mounts, fromValue("/root/.ssh/config", "ssh.config", text))
	}
	if manifest.Str(all, "git", "config", "enabled") == "true" {
		s.mounts = append(s.mounts, fromValue("/root/.gitconfig", "git.config", ""))
	}
}
