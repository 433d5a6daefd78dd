package daemon

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"

	"fluxmigrate/internal/access"
	"fluxmigrate/internal/manifest"
)

const (
	// keyFolder holds the SSH key in both images.
	keyFolder = "/etc/fluxd/ssh"
	// importedRepositories is where the operator's chart mounts that file.
	importedRepositories = "/root/.helm/repository/repositories.yaml"
)

// Files is what the files that are mounted into a daemon say.
type Files struct {
	Repositories access.Repositories
	Unread       []Unread
	// Texts holds each file that was read, by its path.
	Texts map[string]string

	ssh   access.SSHConfig
	netrc access.Netrc
}

// Unread is a mounted file or folder whose settings are not carried over.
type Unread struct {
	// From is such as "the Secret keys", and Why is a clause.
	Path, From, Why string
}

// Objects returns the keys of a ConfigMap or a Secret in the daemon's namespace, or else why they are not known.
type Objects func(kind, name string) (map[string]string, error)

// fileReader reads the files of one daemon.
type fileReader struct {
	*Settings
	objects  Objects
	fallback map[string]string
	// settled are the files and folders that were read or reported, or that another finding is about.
	settled []string
	// keys holds those of each mount that has been opened.
	keys map[*mount]map[string]string
}

// ReadFiles sets Files. For fluxd it also sets the flags that those files stand in for. It asks only for objects that
// can hold a file which it reads, so never for the SSH key. fallback has texts by path, for objects that are not known.
func (s *Settings) ReadFiles(program Program, objects Objects, fallback map[string]string) {
	s.Files = Files{Texts: map[string]string{}}
	r := &fileReader{Settings: s, objects: objects, fallback: fallback, keys: map[*mount]map[string]string{}}
	for _, file := range []string{s.inHome("~/.ssh/config"), "/etc/ssh/ssh_config"} {
		r.read(file, r.parseSSH)
	}
	r.read(s.inHome("~/.netrc"), func(text string) (err error) {
		s.Files.netrc, err = access.ParseNetrc(text)
		return err
	})
	if program == Operator {
		r.readRepositories()
	} else {
		r.readKubeconfig()
		s.resolveGitURL()
	}
	r.noteOthers()
}

func (s *Settings) inHome(file string) string {
	if rest, ok := strings.CutPrefix(file, "~/"); ok {
		return path.Join(cmp.Or(s.env["HOME"], "/root"), rest)
	}
	return file
}

// read hands a file to parse if it is mounted, and notes why that fails.
func (r *fileReader) read(file string, parse func(text string) error) {
	if slices.Contains(r.settled, file) {
		return
	}
	r.settled = append(r.settled, file)
	for _, m := range r.holders(file) {
		keys, err := r.open(m)
		key, _ := m.keyAt(file)
		text, found := keys[key]
		if known, ok := r.fallback[file]; err != nil && ok {
			text, found, err = known, true, nil
		}
		if keys == nil { // What else it holds is not known either, and one finding says enough.
			r.settled = append(r.settled, m.path)
		}
		if found {
			r.Files.Texts[file] = manifest.Text([]byte(text))
			err = parse(r.Files.Texts[file])
		}
		if err != nil {
			r.Files.Unread = append(r.Files.Unread, Unread{file, m.String(), err.Error()})
		}
		if found {
			return
		}
	}
}

// holders returns the mounts that can hold a file, the deepest first.
func (s *Settings) holders(file string) (holders []*mount) {
	for i := range s.mounts {
		if _, holds := s.mounts[i].keyAt(file); holds {
			holders = append(holders, &s.mounts[i])
		}
	}
	slices.SortStableFunc(holders, func(a, b *mount) int { return len(b.path) - len(a.path) })
	return holders
}

func (r *fileReader) open(m *mount) (keys map[string]string, err error) {
	switch {
	case m.data != nil:
		return m.data, nil
	case !m.isObject():
		return nil, errors.New("it is neither a ConfigMap nor a Secret")
	}
	r.keys[m], err = r.objects(m.kind, m.name)
	return r.keys[m], err
}

func (r *fileReader) parseSSH(text string) error {
	config, err := access.ParseSSH(text)
	r.Files.ssh = append(r.Files.ssh, config...)
	for _, file := range slices.Concat(config.Values("IdentityFile"), config.Values("UserKnownHostsFile")) {
		r.settled = append(r.settled, r.inHome(file))
	}
	for _, option := range []string{"ProxyCommand", "ProxyJump"} {
		if len(config.Values(option)) > 0 {
			return errors.New("a GitRepository has nothing like its " + option)
		}
	}
	return err
}

func (r *fileReader) readRepositories() {
	var files []string
	for _, versioned := range r.Flags.List("helm-repository-import") {
		_, file, _ := strings.Cut(versioned, ":")
		files = append(files, path.Clean(file))
	}
	ofHelm2 := path.Join(cmp.Or(r.env["HELM_HOME"], "/var/fluxd/helm"), "repository/repositories.yaml")
	for _, file := range append(files, importedRepositories, ofHelm2, r.inHome("~/.config/helm/repositories.yaml")) {
		r.read(file, func(text string) error {
			entries, err := access.ParseRepositories(text)
			r.Files.Repositories = append(r.Files.Repositories, entries...)
			return err
		})
	}
	for _, entry := range r.Files.Repositories {
		r.settled = append(r.settled, entry.CAFile, entry.CertFile, entry.KeyFile)
	}
	// The operator takes no namespace from its kubeconfig.
	r.settled = append(r.settled, r.Flags.Value("kubeconfig"), r.inHome("~/.kube/config"))
}

// readKubeconfig takes the namespace of the current context, where fluxd puts objects that name none.
func (r *fileReader) readKubeconfig() {
	const flag = "k8s-default-namespace"
	for file := range strings.SplitSeq(cmp.Or(r.env["KUBECONFIG"], r.inHome("~/.kube/config")), ":") {
		if r.Flags.Has(flag) {
			r.settled = append(r.settled, file)
		}
		r.read(file, func(text string) error {
			config, err := clientcmd.Load([]byte(text))
			if err != nil {
				return errors.New("it is no kubeconfig")
			}
			if context := config.Contexts[config.CurrentContext]; context != nil && context.Namespace != "" {
				r.Flags[flag] = []string{context.Namespace}
			}
			return nil
		})
	}
}

// resolveGitURL gives fluxd's settings the URL and the key with which it really fetches.
func (s *Settings) resolveGitURL() {
	given := s.Flags.Value("git-url")
	remote := s.Remote(given)
	if remote.URL != given {
		s.Flags["git-url"] = []string{remote.URL}
	}
	if remote.Key != "" {
		s.SSHSecret, s.Flags["k8s-secret-data-key"] = cmp.Or(remote.Secret, s.SSHSecret), []string{remote.Key}
	}
	s.Login = s.Login || remote.InNetrc
}

// Remote is how a daemon reaches a Git repository.
type Remote struct {
	// URL has the host, port and user that the SSH configuration gives.
	URL string
	// Key is the entry of a Secret, or the file, with the SSH key. It is "" for the daemon's usual one. Secret may be "".
	Key, Secret string
	// InNetrc is true if .netrc has a login for the host.
	InNetrc bool
}

// Remote applies the daemon's SSH configuration and .netrc to a Git URL.
func (s *Settings) Remote(url string) Remote {
	resolved, file := s.Files.ssh.Resolve(url)
	remote := Remote{URL: resolved}
	_, remote.InNetrc = s.Files.netrc.Login(url)
	file = s.inHome(file)
	if file == "" || file == keyFolder+"/identity" || file == "/var/fluxd/keygen/identity" {
		return remote
	}
	remote.Key = path.Base(file)
	if holders := s.holders(file); len(holders) > 0 && holders[0].kind == secret {
		remote.Secret = holders[0].name
		remote.Key, _ = holders[0].keyAt(file)
	}
	return remote
}

// Other findings ask for the SSH key, the host keys and the keys of fluxd's flags. Tiller's certificates go with Tiller.
var (
	settledPaths = []string{
		keyFolder, "/var/fluxd/keygen", "~/.ssh/known_hosts", "/etc/ssh/ssh_known_hosts", "/etc/fluxd/helm", "/etc/fluxd/helm-ca",
		"/var/run/secrets/kubernetes.io",
	}
	settledFlags = []string{
		"docker-config", "git-gpg-key-import", "k8s-secret-volume-mount-path", "ssh-keygen-dir",
		"tiller-tls-key-path", "tiller-tls-cert-path", "tiller-tls-ca-cert-path",
	}
)

// noteOthers lists the mounted files that nothing accounts for.
func (r *fileReader) noteOthers() {
	named := slices.Clone(r.settled)
	for _, file := range settledPaths {
		r.settled = append(r.settled, r.inHome(file))
	}
	for _, flag := range settledFlags {
		named = append(named, r.Flags.List(flag)...)
	}
	for i := range r.mounts {
		m := &r.mounts[i]
		keys := r.keys[m]
		if m.data != nil {
			keys = m.data
		}
		for _, file := range m.files(keys) {
			holdsIt := func(settled string) bool { return settled != "" && within(file, settled) }
			// A folder whose keys are not known is there for the file in it that a setting names.
			isInIt := func(name string) bool { return path.Dir(name) == file }
			if !slices.ContainsFunc(slices.Concat(r.settled, named), holdsIt) && !slices.ContainsFunc(named, isInIt) {
				r.Files.Unread = append(r.Files.Unread, Unread{file, m.String(), "its purpose is not known"})
			}
		}
	}
}
