package main

import "testing"

func TestReportsAreServedOnLoopbackByDefault(t *testing.T) {
	for given, want := range map[string]string{
		"8080": "127.0.0.1:8080", ":0": "127.0.0.1:0", "[::1]:80": "[::1]:80",
		"0.0.0.0:80": "0.0.0.0:80", "": "", "99999": "",
	} {
		if got, err := listenAddress(given); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gives %q, %v; want %q", given, got, err, want)
		}
	}
}
