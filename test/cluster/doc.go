// Package cluster tests jobs on several hosts, under real launchers: Slurm, MPICH, Open MPI and OpenSSH.
// It needs Linux and root.
//
//	make test-cluster
//	make test-cluster CLUSTER_FLAGS='-v -run Slurm'
//	make test-cluster CLUSTER_FLAGS='-run Torchrun -torchrun /path/to/torchrun'
//	make bench-cluster
//
// A host is a set of namespaces, and a bridge joins the hosts of a test. They reach nothing else, and end with the test.
package cluster
