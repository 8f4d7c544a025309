// Package soak is a test that kills, stops, cancels and partitions the ranks of real jobs at random. It runs on Linux.
//
//	go test ./test/soak -run TestSoak -v -jobs 1000 -seed 0
//
// A seed fixes a job's shape, its calls and its fault, but not how its processes are scheduled.
// Jobs on two hosts need the ip command, and root or user namespaces. Without those, the summary counts them as left out.
package soak
