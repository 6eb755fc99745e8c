---
# ansible-playbook playbooks/diagnose.yml -e diagnose_paths=bundles/,dmesg.txt
- name: Diagnose bundles and pasted output
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Read and judge the files
      gpuops.rocm.diagnose:
        paths: "{{ diagnose_paths | default([]) }}"
        text: "{{ diagnose_text | default(omit) }}"
      register: diagnose_report

    - name: Summary
      gpuops.rocm.show:
        text: "{{ diagnose_report.summary }}"
