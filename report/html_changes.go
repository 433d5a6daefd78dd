package report

import "slices"

type pageFile struct {
	File     string   `json:"file"`
	Action   string   `json:"action"`
	Clusters []string `json:"clusters"`
	Hunks    []string `json:"hunks"`
	// lines holds the first and last line of the earlier file that each hunk covers.
	lines [][2]int
	// loose holds the hunks that lie in the documents of no release.
	loose []int
}

// pageChange is the part of a changed file that concerns one release.
type pageChange struct {
	File int `json:"file"`
	// Hunks is empty for a file that holds none of the release's documents. All of that file is shown.
	Hunks []int `json:"hunks,omitempty"`
}

// pageChanges divides a report's diffs among its releases.
type pageChanges struct {
	files []pageFile
	index map[string]int
}

func newPageChanges(r *Report) pageChanges {
	c := pageChanges{files: each(r.Changes, splitHunks), index: map[string]int{}}
	for i, change := range r.Changes {
		c.index[change.File] = i
	}
	claimed := map[[2]int]bool{}
	for _, release := range r.Releases {
		for _, own := range c.inDocuments(release) {
			for _, hunk := range own.Hunks {
				claimed[[2]int{own.File, hunk}] = true
			}
		}
	}
	for i := range c.files {
		for hunk := range c.files[i].Hunks {
			if !claimed[[2]int{i, hunk}] {
				c.files[i].loose = append(c.files[i].loose, hunk)
			}
		}
	}
	return c
}

// inDocuments returns the hunks that touch a release's definition and its patches.
func (c pageChanges) inDocuments(release Release) []pageChange {
	all := []pageChange{}
	for _, span := range release.Documents {
		file, changed := c.index[span.File]
		if !changed {
			continue
		}
		for hunk, lines := range c.files[file].lines {
			if lines[0] > span.EndLine || lines[1] < span.Line {
				continue
			}
			i := indexOfChange(all, file)
			if i < 0 {
				i, all = len(all), append(all, pageChange{File: file})
			}
			all[i].Hunks = append(all[i].Hunks, hunk)
		}
	}
	return all
}

// of returns all that changes for a release.
func (c pageChanges) of(release Release) []pageChange {
	all := c.inDocuments(release)
	for _, name := range release.ChangedFiles {
		file, changed := c.index[name]
		if !changed {
			continue
		}
		if i := indexOfChange(all, file); i >= 0 {
			all[i].Hunks = append(all[i].Hunks, c.files[file].loose...)
		} else {
			all = append(all, pageChange{File: file})
		}
	}
	for i := range all {
		all[i].Hunks = sortedSet(all[i].Hunks)
	}
	return all
}

func indexOfChange(changes []pageChange, file int) int {
	return slices.IndexFunc(changes, func(c pageChange) bool { return c.File == file })
}
