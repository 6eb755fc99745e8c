---
- name: Pin the images in the lock file
  gpuops.rocm.image_lock:
    images: "{{ __container_images.rocm_images }}"
    path: "{{ __container_images.container_images_lock }}"
    update: "{{ __container_images.container_images_update }}"
    mirrors: "{{ __container_images.container_images_mirrors }}"
    insecure_registries: "{{ __container_images.container_images_insecure_registries }}"
    retries: "{{ __container_images.container_images_retries }}"
    logins: "{{ container_images_logins or [] }}"
  register: __container_images_lock

# A task of its own, so that nodes with nothing to pull do not queue for a turn.
- name: Look for the images
  gpuops.rocm.image_pull: &pull
    images: "{{ __container_images_lock.images }}"
    engine: "{{ __container_images.rocm_container_engine or omit }}"
    image_dir: "{{ __container_images.rocm_image_dir }}"
    timeout: "{{ __container_images.container_images_timeout }}"
    keep_free: "{{ __container_images.container_images_keep_free | string }}"
    unpack_factor: "{{ __container_images.container_images_unpack_factor }}"
    mirrors: "{{ __container_images.container_images_mirrors }}"
    insecure_registries: "{{ __container_images.container_images_insecure_registries }}"
    retries: "{{ __container_images.container_images_retries }}"
    logins: "{{ container_images_logins or [] }}"
  check_mode: true
  diff: false
  changed_when: false
  register: __container_images_found

# As the user who validates, since each Podman user has a store. Docker has one, which root can always reach.
- name: Pull the images
  gpuops.rocm.image_pull: *pull
  become: "{{ true if __container_images_found.needs_root | default(false) else omit }}"
  throttle: "{{ container_images_parallel }}"
  when: __container_images_found.pulled | length > 0

- name: Pull the images for other Podman users
  gpuops.rocm.image_pull: *pull
  become: true
  become_user: "{{ item }}"
  loop: "{{ __container_images.container_images_podman_users }}"
  throttle: "{{ container_images_parallel }}"
  when: __container_images_found.engine == 'podman'
