---
container_images_lock: .rocm-images.lock.json
container_images_update: []
container_images_mirrors: {}
container_images_logins: []
container_images_insecure_registries: []
container_images_podman_users: []
container_images_parallel: 8
container_images_retries: 3
container_images_timeout: 3600
container_images_keep_free: 10GiB
container_images_unpack_factor: 3.0
