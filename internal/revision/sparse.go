package revision

import "strings"

// LeftOut returns the tracked files below a folder that a sparse checkout does not keep up on disk. There are none
// where Git cannot be asked.
func LeftOut(dir string) []string {
	r, err := Open(dir)
	if err != nil {
		return nil
	}
	return r.leftOut()
}

func (r *Repository) leftOut() (names []string) {
	listed, _ := r.git("ls-files", "-t", "-z")
	for _, entry := range records(listed) {
		if name, isLeftOut := strings.CutPrefix(entry, "S "+r.prefix); isLeftOut {
			names = append(names, name)
		}
	}
	return names
}
