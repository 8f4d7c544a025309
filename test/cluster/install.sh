#!/usr/bin/env bash
# Installs what the cluster tests run: Debian's Slurm and OpenSSH, and conda-forge's MPICH and Open MPI under DIR.
# It does nothing twice.
set -euo pipefail
dir=${1:?usage: install.sh DIR}

fail() {
	echo "$0: $*" >&2
	exit 1
}

[ "$(id -u)" = 0 ] || fail "the cluster tests install packages and make namespaces, so they need root"
command -v dpkg-query >/dev/null || fail "this script is for Debian"

# Debian starts a daemon when it is installed, and at every boot. The tests start their own.
install_without_daemons() (
	policy=/usr/sbin/policy-rc.d
	if [ -e $policy ] || [ -L $policy ]; then
		mv $policy $policy.saved
		trap 'mv $policy.saved $policy' EXIT
	else
		trap 'rm $policy' EXIT
	fi
	printf '#!/bin/sh\nexit 101\n' >$policy
	chmod +x $policy
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -yqq --no-install-recommends "$@"
	for package; do
		case $package in
		openssh-server) update-rc.d ssh disable ;;
		slurmctld | slurmd | munge) update-rc.d "$package" disable ;;
		esac
	done
)

missing=()
for package in slurmctld slurmd slurm-client munge openssh-server openssh-client nftables iproute2 procps; do
	[ "$(dpkg-query -Wf '${db:Status-Status}' $package 2>/dev/null)" = installed ] || missing+=("$package")
done
[ ${#missing[@]} = 0 ] || install_without_daemons "${missing[@]}"

# The two have programs of the same names, so each gets an environment of its own.
for spec in mpich=5 openmpi=5; do
	prefix=$dir/${spec%=*}
	stamp=$prefix/installed-$spec
	[ ! -e "$stamp" ] || continue
	command -v micromamba >/dev/null ||
		fail "micromamba is not on PATH; it is one file, bin/micromamba in conda-forge's package of that name"
	rm -rf "$prefix"
	micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$spec"
	touch "$stamp"
done
