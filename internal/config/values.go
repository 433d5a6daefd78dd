package config

// Values is what a URL of values serves.
type Values struct {
	Text string
	// From says where the text is from. It is "" if the text is not known.
	From       string
	Downloaded bool
	// Failure says why a download failed.
	Failure string
}
