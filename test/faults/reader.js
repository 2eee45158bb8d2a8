// The entry of the soak's token file.
export const READER = { name: 'reader', token: 'may-read-one-table', access: 'read', names: ['open'] }
