package releases

import "testing"

func TestValuesThatSeemToHoldASecret(t *testing.T) {
	for values, want := range map[string]bool{
		"db:\n  rootPassword: x\n":                    true,
		"secrets:\n  a: x\n":                          true,
		"env:\n- name: API_TOKEN\n  value: x\n":       true,
		"args: [--db-password=x]\n":                   true,
		"url: postgres://app:x@db/app\n":              true,
		"pem: |\n  -----BEGIN RSA PRIVATE KEY-----\n": true,
		"replicas: 2\nimage: {tag: '1.2'}\n":          false,
		"existingSecret: db\nsecretName: db\n":        false,
		"usePassword: false\npassword: ''\n":          false,
	} {
		if got := seemsToHoldSecret(values); got != want {
			t.Errorf("%q: got %t", values, got)
		}
	}
}
