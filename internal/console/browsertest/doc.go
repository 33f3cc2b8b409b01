// Package browsertest drives the console in headless Chromium, for the tests
// that are built with the tag "browser".
package browsertest
