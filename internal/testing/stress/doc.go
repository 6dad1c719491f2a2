// Package stress has only tests, which push the whole library to the limits that docs/limits.md states.
package stress
