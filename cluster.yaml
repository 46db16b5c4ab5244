# A Ray cluster on machines that you reach by ssh. Fill in `provider` and `auth`, then, in this folder:
#     ray up cluster.yaml --yes --no-config-cache
# docs/cluster.md goes on from there.
cluster_name: raymeta

provider:
  type: local
  head_ip: HEAD_IP  # as the workers reach it; if you reach it by another address, add external_head_ip
  worker_ips: []  # such as [10.0.0.2, 10.0.0.3]; the head computes too

auth:
  ssh_user: USER
  ssh_private_key: ~/.ssh/raymeta_cluster  # Ray copies it to the head, so use a key made for this cluster

file_mounts:
  ~/raymeta-source/raymeta: ./raymeta
  ~/raymeta-source/pyproject.toml: ./pyproject.toml
  ~/raymeta-source/constraints.txt: ./constraints.txt
  ~/raymeta-source/README.md: ./README.md
rsync_exclude: ["**/__pycache__"]

# On every node. python3 must be 3.11 or later, and the same release on all.
setup_commands:
  - test -x ~/raymeta-env/bin/pip || python3 -m venv ~/raymeta-env
  - cd ~/raymeta-source && ~/raymeta-env/bin/pip install --quiet --constraint constraints.txt '.[all]'
  - grep -qs raymeta-env ~/.bashrc || printf '\n%s\n' 'export PATH=~/raymeta-env/bin:$PATH' >> ~/.bashrc

# With usage statistics disabled Ray still posts one small report, so that goes to a closed local port.
# Ray's newer autoscaler logs "Adding 1 node(s)" for ever and starts no worker, so the older one is used.
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n "$(ulimit -Hn)"; RAY_enable_autoscaler_v2=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/
    ray start --head --port=6379 --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - ulimit -n "$(ulimit -Hn)"; ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
