# The first process of a host, in fresh namespaces. It gives the host a file system of its own, and then reaps orphans.
# Usage: host.sh NAME UID [DIR]...; each DIR stays visible, even if it is under one of the private directories.
set -eu
name=$1 uid=$2
shift 2

mount --make-rprivate /
mount -t proc proc /proc
# This shows the host's own interfaces, and keeps Slurm away from the machine's cgroups.
mount -t sysfs -o ro sysfs /sys
mount -t tmpfs -o mode=755 tmpfs /run
for dir; do
	mount --mkdir --bind -o ro "$dir" "/run/kept$dir"
done
for dir in /tmp /var/tmp /dev/shm; do
	mount -t tmpfs tmpfs $dir
done
for dir in /home /root /var/log /var/spool; do
	mount -t tmpfs -o mode=755 tmpfs $dir
done
for dir; do
	mount --mkdir --bind -o ro "/run/kept$dir" "$dir"
done

mkdir /run/etc /run/etc.work
mount -t overlay -o lowerdir=/etc,upperdir=/run/etc,workdir=/run/etc.work overlay /etc
rm -rf /etc/{hosts,hostname,resolv.conf,nsswitch.conf,shadow,ssh,slurm,munge}
mkdir /etc/{ssh,slurm,munge}
printf '%s: files\n' passwd group hosts >/etc/nsswitch.conf
sed -i "/^user:/d; /^[^:]*:[^:]*:$uid:/d" /etc/passwd /etc/group
echo "user:*:$uid:$uid::/home/user:/bin/bash" >>/etc/passwd
echo "user:*:$uid:" >>/etc/group
install -d -o "$uid" -g "$uid" /home/user

echo "$name" | tee /etc/hostname >/proc/sys/kernel/hostname
ip link set lo up

echo ready
sleep infinity &
wait
