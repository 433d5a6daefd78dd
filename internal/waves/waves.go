// Package waves converts a repository for some of its clusters, and leaves what the others build as it is.
package waves
