package report

import "slices"

type pageFile struct {
	File     string   `json:"file"`
	Action   string   `json:"action"`
	Clusters []string `json:"clusters"`
	Hunks    []string `json:"hunks"`
	// lines holds the first and last line of the earlier file that each hunk covers.
	lines [][2]int
	// placed holds the hunks that cover any such lines, which come in the order of those.
	placed []int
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

// pageChanges returns the changed files, and all that changes for each release.
func (r *Report) pageChanges() ([]pageFile, [][]pageChange) {
	c := pageChanges{files: each(r.Changes, splitHunks), index: map[string]int{}}
	for i, change := range r.Changes {
		c.index[change.File] = i
	}
	byRelease, claimed := each(r.Releases, c.inDocuments), map[[2]int]bool{}
	for _, own := range slices.Concat(byRelease...) {
		for _, hunk := range own.Hunks {
			claimed[[2]int{own.File, hunk}] = true
		}
	}
	for i := range c.files {
		for hunk := range c.files[i].Hunks {
			if !claimed[[2]int{i, hunk}] {
				c.files[i].loose = append(c.files[i].loose, hunk)
			}
		}
	}
	for i, release := range r.Releases {
		byRelease[i] = c.withFiles(byRelease[i], release.ChangedFiles)
	}
	return c.files, byRelease
}

// inDocuments returns the hunks that touch a release's definition and its patches.
func (c pageChanges) inDocuments(release Release) []pageChange {
	all := []pageChange{}
	for _, span := range release.Documents {
		file, changed := c.index[span.File]
		if !changed {
			continue
		}
		lines, placed := c.files[file].lines, c.files[file].placed
		start, _ := slices.BinarySearchFunc(placed, span.Line, func(hunk, line int) int { return lines[hunk][1] - line })
		for _, hunk := range placed[start:] {
			if lines[hunk][0] > span.EndLine {
				break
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

// withFiles adds what else changes in a release's files to the hunks in its documents.
func (c pageChanges) withFiles(all []pageChange, names []string) []pageChange {
	for _, name := range names {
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
