# k3s 1.31.6, 1.32.2 or later, whose containerd 2 has NRI on. Nothing has to change: these are the defaults.
# Edit them if you pass the kubelet another root-dir, or move the socket in config-v3.toml.tmpl.
# Pods need no runtimeClassName.
# Source: K3s, "Advanced Options".
agent:
  kubeletDir: /var/lib/kubelet
  nriSocket: /var/run/nri/nri.sock
